#pragma once

// The door is Postern's own container in a run's Pod. It shares the workload's network and nothing else. It holds
// the grant, and carries the channel between the launcher, which comes in by an exec, and sandbox-init.

namespace postern::door {

// The init container: fills /sandbox.
void install();

// The door's first process. It returns when the run is over.
void keep();

// What the exec starts: gives its standard input and output to the door, and waits for the end.
void enter();

}  // namespace postern::door

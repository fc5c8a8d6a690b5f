# docs/ci.md describes this action. Inputs reach the scripts only as variables, and are never part of a command.
name: Postern
description: Runs a step in a sandbox that reaches only the hosts that you allow, and reports what it asked for.

inputs:
  run:
    description: The commands, for bash with -e and -o pipefail. They start in the workspace.
    required: true
  allow:
    description: Rules, one a line.
    default: ''
  allowlist:
    description: Files of rules, one a line.
    default: ''
  config:
    description: A TOML file of the options of `postern run`.
    default: ''
  env:
    description: The names of variables that the commands get, one a line. They get no others but CI.
    default: ''
  fail-on-refusal:
    description: If true, the step fails when a request was refused, though the commands succeeded.
    default: 'false'
  options:
    description: Further options of `postern run`, one a line, as --name or --name=value.
    default: ''
  postern:
    description: The path of an installed postern. Without it, the action builds its own checkout, and caches that.
    default: ''

outputs:
  audit-log:
    description: The path of the run's audit log.
    value: ${{ steps.run.outputs.audit-log }}
  result:
    description: The path of the run's result, with its evidence.
    value: ${{ steps.run.outputs.result }}

runs:
  using: composite
  steps:
    - name: Name the build
      id: build
      if: inputs.postern == ''
      shell: bash
      run: exec "$GITHUB_ACTION_PATH/tools/action/install" name

    - name: Restore the build
      id: cache
      if: inputs.postern == ''
      uses: actions/cache/restore@v4
      with:
        key: ${{ steps.build.outputs.key }}
        path: ${{ steps.build.outputs.folder }}

    - name: Install Postern
      id: install
      if: inputs.postern == ''
      shell: bash
      run: exec "$GITHUB_ACTION_PATH/tools/action/install" install

    # Now, and not at the end of the job, when the workload has run and may have failed.
    - name: Save the build
      if: inputs.postern == '' && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        key: ${{ steps.build.outputs.key }}
        path: ${{ steps.build.outputs.folder }}

    - name: Run in the sandbox
      id: run
      shell: bash
      env:
        POSTERN_ACTION_PROGRAM: ${{ inputs.postern || steps.install.outputs.program }}
        POSTERN_ACTION_RUN: ${{ inputs.run }}
        POSTERN_ACTION_ALLOW: ${{ inputs.allow }}
        POSTERN_ACTION_ALLOWLIST: ${{ inputs.allowlist }}
        POSTERN_ACTION_CONFIG: ${{ inputs.config }}
        POSTERN_ACTION_ENV: ${{ inputs.env }}
        POSTERN_ACTION_FAIL_ON_REFUSAL: ${{ inputs.fail-on-refusal }}
        POSTERN_ACTION_OPTIONS: ${{ inputs.options }}
      run: exec "$GITHUB_ACTION_PATH/tools/action/run"

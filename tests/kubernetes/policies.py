#!/usr/bin/python3
"""NetworkPolicy as Kubernetes documents it, for a cluster that has no engine of its own.

policies.py table < rendered.yaml    who can reach whom, among one Pod of each kind
policies.py nft < objects.json       the same decisions for a live cluster, as a ruleset for its node
"""
import ipaddress
import sys
from collections import namedtuple

import yaml

End = namedtuple("End", "name address space labels")  # Outside the cluster, space is None.
PORTS = [("UDP", 53)] + [("TCP", port) for port in (53, 80, 443, 3128, 6443, 8080, 8081, 8443, 9090)]
OUTSIDE = [End("public", "203.0.113.10", None, {}), End("private", "10.0.0.5", None, {}),
           End("metadata", "169.254.169.254", None, {})]
SPACES = {"ingress": {"postern-visitors": "true"}, "callers": {"postern-callers": "true"},
          "monitors": {"postern-monitors": "true"}}


def selects(selector, labels):
    tests = {"In": lambda key, values: labels.get(key) in values, "NotIn": lambda key, values: labels.get(key) not in values,
             "Exists": lambda key, _: key in labels, "DoesNotExist": lambda key, _: key not in labels}
    return all(labels.get(key) == value for key, value in selector.get("matchLabels", {}).items()) and all(
        tests[term["operator"]](term["key"], term.get("values")) for term in selector.get("matchExpressions", []))


def is_peer(peer, space, end):
    if "ipBlock" in peer:  # Whether these cover Pods is left to the engine. Most leave them out.
        within = lambda block: ipaddress.ip_address(end.address) in ipaddress.ip_network(block)
        return end.space is None and within(peer["ipBlock"]["cidr"]) and not any(map(within, peer["ipBlock"].get("except", [])))
    if end.space is None:
        return False
    labels = {"kubernetes.io/metadata.name": end.space, **SPACES.get(end.space, {})}
    in_space = selects(peer["namespaceSelector"], labels) if "namespaceSelector" in peer else end.space == space
    return in_space and selects(peer.get("podSelector", {}), end.labels)


def lets(policies, pod, direction, other, port):
    """Whether one end's own policies let the connection pass."""
    specs = [policy["spec"] for policy in policies if policy["metadata"]["namespace"] == pod.space
             and direction in policy["spec"]["policyTypes"] and selects(policy["spec"]["podSelector"], pod.labels)]
    side = "to" if direction == "Egress" else "from"
    return not specs or any(
        (not rule.get(side) or any(is_peer(peer, pod.space, other) for peer in rule[side]))
        and (not rule.get("ports") or any((each["protocol"], each.get("port", port[1])) == port for each in rule["ports"]))
        for spec in specs for rule in spec.get(direction.lower(), []))


def open_ports(policies, source, target):
    return [port for port in PORTS if lets(policies, source, "Egress", target, port) and lets(policies, target, "Ingress", source, port)]


def print_table(policies):
    ours = [End(role, "", "postern", {"postern-role": role}) for role in ("batch", "preview", "offline", "proxy", "router", "canary")]
    ours += [End("unlabelled", "", "postern", {}), End("local-client", "", "postern", {"postern-client": "true"}),
             End("offline-client", "", "postern", {"postern-client": "true", "postern-role": "offline"})]
    others = [End("client", "", "default", {"postern-client": "true"}), End("stranger", "", "default", {}),
              End("impostor", "", "default", {"postern-role": "router"}), End("visitor", "", "ingress", {}), End("monitor", "", "monitors", {}),
              End("dns", "", "kube-system", {"k8s-app": "kube-dns"})] + OUTSIDE
    for source in ours + others:
        for target in ours + others if source in ours else ours:
            ports = open_ports(policies, source, target)
            if ports:
                named = " ".join(f"{kind}/{number}" for kind, number in ports)
                named = named.replace(" ".join(f"{kind}/{number}" for kind, number in PORTS[1:]), "any TCP")
                print(f"{source.name} -> {target.name}: {named}")


def print_ruleset(objects, policies, enforces):
    pods = [End(pod["metadata"]["name"], pod["status"]["podIP"], pod["metadata"]["namespace"], pod["metadata"].get("labels", {}))
            for pod in objects if pod["kind"] == "Pod" and pod["status"].get("podIP")]
    # The control plane's machine is the API server, and the resolver, which as on GKE is no Pod. It is also a
    # visitor, a caller, a monitor and a client of the proxy.
    control_plane = End("", "10.250.0.1", None, {})
    guests = [End("", "10.250.0.1", space, {"postern-client": "true"}) for space in SPACES]
    print("add table ip fixture\ndelete table ip fixture\ntable ip fixture {")
    print("chain policies { type filter hook forward priority 0; ct state established accept")
    pairs = [(source, target) for source in pods + guests for target in pods + OUTSIDE if source != target]
    for source, target in pairs + [(pod, control_plane) for pod in pods]:
        for kind, number in open_ports(policies, source, target):
            print(f"ip saddr {source.address} ip daddr {target.address} {kind.lower()} dport {number} accept")
    print("drop" if enforces else "accept", "\n}\n}")


def main():
    documents = list(yaml.load_all(sys.stdin, yaml.CSafeLoader))
    objects = [item for document in documents for item in document.get("items", [document])]
    policies = [each for each in objects if each["kind"] == "NetworkPolicy"]
    if sys.argv[1] == "table":
        print_table(policies)
    else:
        print_ruleset(objects, policies, sys.argv[2] == "enforced")


main()

"""Use an event bus through Salt's own library.

Usage: bus_peer.py master|minion CONFIG_DIR

Fires peer/ready once it has heard an event. It then answers each peer/ask with
a peer/answer that holds the same payload and its repr, and ends at peer/stop.
"""

import os
import sys

import salt.config
import salt.utils.event


def main() -> None:
    role, folder = sys.argv[1:]
    load = salt.config.master_config if role == "master" else salt.config.minion_config
    opts = load(os.path.join(folder, role))
    with salt.utils.event.get_event(role, sock_dir=opts["sock_dir"], opts=opts, listen=True) as bus:
        while True:
            bus.fire_event({}, "peer/hello")
            if bus.get_event(wait=1, tag="peer/hello") is not None:
                break
        bus.fire_event({}, "peer/ready")
        for event in bus.iter_events(tag="peer/", full=True):
            if event["tag"] == "peer/stop":
                return
            if event["tag"] == "peer/ask":
                payload = event["data"]["payload"]
                answer = {"n": event["data"]["n"], "payload": payload, "repr": repr(payload)}
                bus.fire_event(answer, "peer/answer")


if __name__ == "__main__":
    main()

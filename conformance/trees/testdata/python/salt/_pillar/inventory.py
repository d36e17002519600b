import salt.loader


def ext_pillar(minion_id, pillar, rack):
    del pillar["draft"]
    pillar["app"]["seen"] = True
    matches = salt.loader.matchers(dict(__opts__, grains=__grains__))["compound_match.match"]
    return {"inventory": {"id": minion_id, "rack": rack, "linux": matches("G@kernel:Linux and tr*")}}

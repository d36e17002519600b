#!py


def run():
    return {"app": {"name": "shop", "owner": __grains__["id"], "ports": [80, 443]}, "draft": 1, "origin": [__env__, __sls__]}

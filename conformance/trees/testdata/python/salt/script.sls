#!py


def run():
    return {
        "/srv/t/template": {
            "file.managed": [
                {"source": "salt://template.py"},
                {"template": "py"},
                {"context": {"port": __pillar__["app"]["ports"][1]}},
            ]
        },
        "script": {"test.succeed_without_changes": [{"name": f"{__sls__} {__env__} {grains['site']} {salt['shop.count']() > 0}"}]},
    }

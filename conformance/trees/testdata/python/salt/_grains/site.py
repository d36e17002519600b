import salt.modules.cmdmod

__salt__ = {"cmd.run": salt.modules.cmdmod._run_quiet}


def _hidden():
    return {"hidden": True}


def broken():
    raise ValueError("no luck")


def plain():
    return {"site": {"rack": 7}, "echoed": __salt__["cmd.run"]("echo hello")}


def second(grains):
    return {"described": "{} in {}".format(grains["kernel"], grains["site"]["rack"])}

import os


def _result(name, comment, result=True, **changes):
    return {"name": name, "result": result, "changes": changes, "comment": comment}


def mod_init(low):
    __context__["note.init"] = __context__.get("note.init", 0) + 1
    return True


def present(name, text="", **kwargs):
    if os.path.exists(name):
        return _result(name, ["It is there", f"after {__context__['note.init']} mod_init"])
    if __opts__["test"]:
        return _result(name, "It would be written", None, new=text)
    with open(name, "w") as file:
        file.write(text)
    return _result(name, f"Written, with {sorted(kwargs)}", 1, new=text)


def mod_watch(name, sfun=None, **kwargs):
    return _result(name, f"Woken for {sfun}", None if __opts__["test"] else True, woken=True)


def wrapped(name, contents):
    return __states__["file.managed"](name, contents=contents, mode="0640")


def about(name):
    earlier = sorted(tag.split("_|-")[1] for tag in __running__ if tag.startswith("note"))
    return _result(name, f"{__low__['__id__']} of {__low__['__sls__']} in {__env__}, one of {len(__lowstate__)}, after {earlier}")

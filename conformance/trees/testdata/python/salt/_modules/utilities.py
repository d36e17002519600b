"""Uses each stand-in, so that its answers are compared with those of Salt's own module."""

import salt.exceptions
import salt.modules.file
import salt.serializers.json
import salt.serializers.yaml
import salt.utils
import salt.utils.args
import salt.utils.data
import salt.utils.decorators
import salt.utils.dictupdate
import salt.utils.json
import salt.utils.network
import salt.utils.path
import salt.utils.platform
import salt.utils.stringutils
import salt.utils.versions
import salt.utils.yaml

DATA = {"b": [1, {"c": None}], "a": "é", "n": {"x": 1.5}}


@salt.utils.decorators.depends("no_such_library")
def needy():
    return 1


def _outcome(function, *args, **kwargs):
    try:
        return repr(function(*args, **kwargs))
    except Exception as exc:
        return [type(exc).__name__, str(exc)]


def _raised(exc):
    raise exc


def _written():
    path = salt.utils.files.mkstemp()
    with salt.utils.files.flopen(path, "w") as file:
        file.write("é\r\n")
    with salt.utils.files.fopen(path) as file:
        text = file.read()
    salt.utils.files.remove(path)
    return text, salt.modules.file.file_exists(path)


def answers():
    u = salt.utils
    calls = [
        (u.args.clean_kwargs,),
        (u.args.invalid_kwargs, {"a": 1}),
        (u.args.shlex_split, "a 'b c'"),
        (u.args.split_input, "a, b"),
        (u.data.traverse_dict_and_list, DATA, "b:1:c", 5),
        (u.data.traverse_dict_and_list, DATA, "b:7", 5),
        (u.data.traverse_dict, DATA, "n:x"),
        (u.data.compare_dicts, {"a": 1}, {"a": 2}),
        (u.data.compare_dicts, {}, {"a": 1}),
        (u.data.decode, [b"a", (b"b",), {b"c": b"d"}]),
        *((u.data.is_true, item) for item in ("True", "yes", "1", 0, 0.5, "0.5", None, [1])),
        (u.dictupdate.update, {"a": {"b": [1]}}, {"a": {"b": [2], "c": 3}}, True, True),
        (u.dictupdate.merge, {"a": {"b": 1}}, {"a": {"c": 2}}),
        (u.json.dumps, DATA),
        (u.network.is_ip, "10.0.0.300"),
        (u.network.is_ipv6, "::1"),
        (u.network.in_subnet, "10.0.0.0/8", "10.1.2.3"),
        (u.network.calc_net, "10.1.2.3", "255.255.0.0"),
        (u.network.mac2eui64, "52:54:00:12:34:56"),
        (u.network.mac2eui64, "52:54:00:12:34:56", "2001:db8::/64"),
        (u.network.ip_addrs,),
        (u.path.join, "/a", "/b", "../c"),
        (u.path.which, "sh"),
        (u.path.which_bin, ["no-such-program", "ls"]),
        (u.platform.is_linux,),
        (u.platform.is_windows,),
        (u.stringutils.to_bytes, "é"),
        (u.stringutils.to_str, b"\xc3\xa9"),
        (u.stringutils.to_unicode, 5),
        (u.stringutils.to_num, "1.5"),
        (u.stringutils.dequote, "'a'"),
        *((u.versions.version_cmp, a, b) for a, b in (("1.10", "1.9"), ("1.0", "1.0.1"), ("2.a", "2.1"), ("3", "3"))),
        (u.versions.compare, "1.2", ">=", "1.10"),
        (u.yaml.safe_load, "a: [010, yes, ~]"),
        (u.yaml.safe_dump, DATA),
        (salt.serializers.json.serialize, DATA),
        (salt.serializers.yaml.serialize, DATA),
        (salt.serializers.yaml.serialize, "word"),
        (_raised, salt.exceptions.CommandExecutionError("failed", info={"errors": ["a"], "code": 2})),
        (_raised, salt.exceptions.SaltRenderError("bad")),
        (_written,),
        (u.data.traverse_dict_and_list, {"a": {"b:c": 1}}, ["a", "b:c"]),
        *((u.data.traverse_dict_and_list, {"a": [{"x": 1}, {0: 2}, 3], 4: {True: 5}}, key) for key in ("a:x", "a:0", "a:2", "a:y", "4:true", 4, "4:[")),
        (lambda: u.data.traverse_dict_and_list(DATA, "b") is DATA["b"],),
        (u.decorators.memoize(len), [1, 2]),
        (u.network.in_subnet, "10.0.0.1/8", "10.1.2.3"),
    ]
    return dict({f"{i:02}": _outcome(*call) for i, call in enumerate(calls)}, needy="utilities.needy" in __salt__)

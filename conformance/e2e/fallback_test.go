//go:build conformance

package e2e

import (
	"path/filepath"
	"testing"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/conformance/fleet/fleettest"
)

// extension is a Salt extension as pip lays it out.
var extension = map[string]string{
	"saltext_shop-1.0.dist-info/METADATA":         "Metadata-Version: 2.1\nName: saltext-shop\nVersion: 1.0\n",
	"saltext_shop-1.0.dist-info/entry_points.txt": "[salt.loader]\nsaltext.shop = saltext.shop\n",
	"saltext/shop/__init__.py":                    "",
	"saltext/shop/modules/__init__.py":            "",
	"saltext/shop/modules/shop.py":                "def motto():\n    return __salt__['cp.get_file_str']('salt://motto') + __grains__['id']\n",
	"saltext/shop/states/__init__.py":             "",
	"saltext/shop/states/shop.py": `def sign(name):
    return __states__["file.managed"](name, contents=__salt__["shop.motto"]())
`,
}

func TestWhatBrineLacksRunsThroughPythonSalt(t *testing.T) {
	t.Parallel()
	for release, find := range map[string]func() (fleet.Impl, error){"3008": fleet.Python3008, "3006": fleet.Python3006} {
		t.Run(release, func(t *testing.T) {
			python := fleettest.Impl(t, find).Script("").Path
			s := newSite(t, fleet.ZeroMQ, fleet.Config{"python_executable": python}, fleet.Config{"python_executable": python})
			packages, sign, page := filepath.Join(s.Root, "packages"), filepath.Join(s.Root, "sign"), filepath.Join(s.Root, "page")
			s.serve(packages, extension)
			s.minion.Wrap("env", "PYTHONPATH="+packages)
			s.serve(s.master.FileRoot, map[string]string{
				"motto": "hello ",
				"a.sls": sign + ": shop.sign\n" +
					"page: {file.managed: [name: " + page + ", contents: text, onchanges: [shop: " + sign + "]]}\n" +
					"await: {loop.until_no_eval: [name: file.file_exists, expected: true, args: [" + page + "], require: [page]]}\n",
				"b.sls": "#!pyobjects\nTest.succeed_without_changes('from pyobjects')\n",
			})
			s.start()

			s.says(s.call("ps.pgrep", "no-such-program"), "<nil>")
			s.says(s.call("data.update", "key", "kept")+s.call("data.get", "key"), "truekept")
			s.says(s.call("state.single", "shop.sign", sign, "test=True"), "'result': None")
			s.awaitNone(sign)
			s.says(s.call("state.apply", "a"), "New file", "expected results in 1 attempts")
			s.check(holds(sign, "hello web\n"), holds(page, "text\n"))
			s.says(s.call("state.apply", "b"), "from pyobjects", "Success!")
			s.says(s.runner("salt.cmd", "data.get", "key", "default=none"), "none")
			s.says(s.runner("survey.hash", "web", "test.ping"), `"web"`)
			s.awaitNoChildren()

			s.check(s.minion.Configure(fleet.Config{"python_salt_fallback": false}), s.minion.Restart(t.Context()))
			s.start()
			s.says(s.call("data.get", "key"), "'data.get' is not available")
		})
	}
}

package packages

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/brine/brine/daemons/internal/state"
)

const (
	sourcesList = "etc/apt/sources.list"
	stanzaFile  = "etc/apt/sources.list.d/a.sources"
)

func TestOnlyTheNamedLineChanges(t *testing.T) {
	r := debian(t, "")
	const others = "  # note\ndeb   cdrom:[Disc 1 of 2]/ stable main\n"
	r.put(sourcesList, "deb file:/a old main # why\n"+others+"deb file:/b stable main contrib")
	r.Converge("pkgrepo.managed", "{name: 'deb file:/a old main', dist: new, architectures: 'amd64,i386'}")
	r.Converge("pkgrepo.absent", "{name: 'deb file:/b/ stable contrib', refresh: false}")
	r.holds(sourcesList, "deb [arch=amd64,i386] file:/a new main # why\n"+others+"deb file:/b stable main\n")
	r.called("apt-get", " update")

	r.Converge("pkgrepo.managed", "{name: 'deb file:/b stable main', disabled: true, file: $DIR/etc/apt/sources.list.d/b.list}")
	r.holds("etc/apt/sources.list.d/b.list", "# deb file:/b stable main\n")
	r.holds(sourcesList, "deb [arch=amd64,i386] file:/a new main # why\n"+others)
	r.Converge("pkgrepo.absent", "{name: 'deb file:/b stable main'}")
	if exists(r.root.path("etc/apt/sources.list.d/b.list")) {
		t.Error("an empty part stayed")
	}
}

func TestStanzaLosesOnlyWhatIsNamed(t *testing.T) {
	r := debian(t, "")
	const rest = "Components: main\nSigned-By:\n a key\n .\n inline\nX-Name: mine\n"
	r.put(stanzaFile, "# note\nTypes: deb deb-src\nURIs: file:/a\nSuites: one two\n"+rest)
	r.Converge("pkgrepo.absent", "{name: 'deb-src file:/a two main'}")
	r.holds(stanzaFile, "# note\nTypes: deb deb-src\nURIs: file:/a\nSuites: one\n"+rest+"\nTypes: deb\nURIs: file:/a\nSuites: two\n"+rest)

	r.Converge("pkgrepo.managed", "{name: 'deb [signed-by=/k.gpg] file:/c one main', suites: [one, two], file: $DIR/"+stanzaFile+", clean_file: true}")
	r.holds(stanzaFile, "Types: deb\nURIs: file:/c\nSuites: one two\nComponents: main\nSigned-By: /k.gpg\n")
	r.check(r.Apply("pkgrepo.managed", "{name: 'deb [signed-by=/k.gpg] file:/c two main'}"), state.Succeeded, "already configured")
	r.Converge("pkgrepo.managed", "{name: 'deb [signed-by=/k.gpg] file:/c two main', enabled: false}")
	r.holds(stanzaFile, "Types: deb\nURIs: file:/c\nSuites: one\nComponents: main\nSigned-By: /k.gpg\n\n"+
		"Types: deb\nURIs: file:/c\nSuites: two\nComponents: main\nEnabled: no\nSigned-By: /k.gpg\n")
}

func TestBadRepositoriesWriteNothing(t *testing.T) {
	r := debian(t, "")
	r.Write("page", "<html>Not here</html>")
	const name = "name: 'deb [signed-by=$DIR/k.gpg] file:/a one main', "
	for args, comment := range map[string]string{
		"name: nginx": "is not valid",
		`name: "deb file:/a one main\ndeb file:/b one main"`: "must fit one entry",
		name + `comments: ["a\ndeb file:/b one main"]`:       "must fit one entry",
		name + "architectures: 'a]b'":                        "must fit one entry",
		name + "clean_file: true":                            "needs file",
		name + "suites: [a, b]":                              "ends in .sources",
		name + "key_url: salt://page":                        "not an OpenPGP public key",
		name + "key_url: salt://page, key_text: a":           "may not use both",
		name + "keyid: 0123ABCD":                             "both keyserver and keyid",
		name + "keyid: --homedir, keyserver: localhost":      "must be a key's ID",
		name + "ppa: a/b":                                    "cannot parse",
	} {
		r.check(r.Apply("pkgrepo.managed", "{"+args+"}"), state.Failed, comment)
	}
	r.holds(sourcesList, "")
	r.holds("k.gpg", "")
}

func TestKeys(t *testing.T) {
	const fingerprint = "178EDB7F72D12C213CBBF1EF265ECF6BF2D9EB9F"
	key, err := os.ReadFile("testdata/key.asc")
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(key) }))
	defer server.Close()
	r := debian(t, "")
	args := "{name: 'deb [signed-by=$DIR/keys/k.gpg] file:/a one main', keyserver: '" + strings.Replace(server.URL, "http", "hkp", 1) + "', keyid: "
	r.check(r.Apply("pkgrepo.managed", args+"0123456789ABCDEF}"), state.Failed, "the server sent another key")
	for range 2 { // the second time only the key is missing
		r.Converge("pkgrepo.managed", args+fingerprint+"}")
		r.holds("keys/k.gpg", string(dearmor(key)))
		if err := os.Remove(r.root.path("keys/k.gpg")); err != nil {
			t.Fatal(err)
		}
	}
	r.called("apt-key")
	r.Converge("pkgrepo.managed", "{name: 'deb file:/b one main', key_url: '"+server.URL+"/key'}")
	r.Converge("pkgrepo.absent", "{name: 'deb file:/b one main', keyid: 0x0123ABCD}")
	r.called("apt-key", "add -", "del 0x0123abcd")
}

func TestPPA(t *testing.T) {
	r := debian(t, "")
	r.Grains.Set("os", "Ubuntu")
	r.Grains.Set("oscodename", "noble")
	r.program("apt-add-repository", `printf 'Types: deb\nURIs: https://ppa.launchpadcontent.net/a/b/ubuntu/\nSuites: noble\nComponents: main\n' >`+stanzaFile)
	r.Converge("pkgrepo.managed", "{name: x, ppa: a/b}")
	r.called("apt-add-repository", "-y ppa:a/b")
	r.Converge("pkgrepo.absent", "{name: x, ppa: a/b}")
	r.holds(stanzaFile, "")
}

func TestRepoFiles(t *testing.T) {
	r := newRig(t, "RedHat", "x86_64")
	const file, other = "etc/yum.repos.d/base.repo", "# head\n[other]\nbaseurl = file:/o\n; note\n"
	r.put(file, other+"[base]\nname=base\nmirrorlist=file:/m\ngpgcheck=yes\ncost=1\n")
	r.Converge("pkgrepo.managed", `{name: base, baseurl: 'file:/b', gpgcheck: true, cost: '', gpgkey: [a, "b\n[evil]"]}`)
	r.holds(file, other+"[base]\nname=base\ngpgcheck=yes\nbaseurl=file:/b\ngpgkey=a\n b\n [evil]\n\n")
	for args, comment := range map[string]string{
		"name: ../x, baseurl: a":             "not the ID",
		"name: new":                          "One and only one",
		"name: new, baseurl: a, metalink: b": "One and only one",
		"name: base, 'a=b': c":               "not the name of a setting",
	} {
		r.check(r.Apply("pkgrepo.managed", "{"+args+"}"), state.Failed, comment)
	}
	r.Converge("pkgrepo.absent", "{name: base}")
	r.holds(file, other)
	r.called("dnf5")
}

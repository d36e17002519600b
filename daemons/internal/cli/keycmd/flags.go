package keycmd

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/brine/brine/daemons/internal/cli"
	"github.com/brine/brine/daemons/internal/daemon"
	"github.com/brine/brine/daemons/internal/wheel"
)

// matchActions each have a flag that takes a word and, under the capital
// letter, one that stands for everything.
var matchActions = []struct{ name, short, all, help, helpAll string }{
	{"list", "l", "all", "list the keys in `STATE`: accepted, unaccepted, rejected, denied or all", "list all keys (the default)"},
	{"accept", "a", "*", "accept the unaccepted keys that match `GLOBS`, with commas between", "accept all unaccepted keys"},
	{"reject", "r", "*", "reject the unaccepted keys that match `GLOBS`", "reject all unaccepted keys"},
	{"delete", "d", "*", "delete the keys that match `GLOBS`", "delete all keys"},
	{"print", "p", "*", "print the keys that match `GLOBS`", "print all keys"},
	{"finger", "f", "*", "print the fingerprints of the keys that match `GLOBS`", "print all fingerprints"},
}

type options struct {
	*daemon.Flags
	output *cli.OutputFlags

	action, word string // set by check

	includeAll, includeAccepted, includeRejected, includeDenied bool
	yes, quiet                                                  bool
	rotate, preserve                                            truth

	keysDir                 string
	keySize                 int
	priv, pub, signatureDir string
	autoCreate              bool
}

// truth is a flag whose value, True or False, must be spelled out.
type truth bool

func (t *truth) Set(text string) error {
	v, err := strconv.ParseBool(strings.ToLower(text))
	if err != nil {
		return errors.New("it takes True or False")
	}
	*t = truth(v)
	return nil
}

func (*truth) String() string { return "" }
func (*truth) Type() string   { return "True|False" }

func newOptions() *options {
	o := &options{Flags: daemon.NewLongFlags("salt-key", "[options]")}
	for _, a := range matchActions {
		o.StringP(a.name, a.short, "", a.help)
		o.BoolP(a.name+"-all", strings.ToUpper(a.short), false, a.helpAll)
	}
	o.BoolVar(&o.includeAccepted, "include-accepted", false, "reject accepted keys too")
	o.BoolVar(&o.includeRejected, "include-rejected", false, "accept rejected keys too")
	o.BoolVar(&o.includeDenied, "include-denied", false, "accept or reject denied keys too, in place of the key that the id has")
	o.BoolVar(&o.includeAll, "include-all", false, "both --include-accepted and --include-rejected")
	o.BoolVarP(&o.yes, "yes", "y", false, "do not ask before changing keys")
	o.BoolVarP(&o.quiet, "quiet", "q", false, "do not report changes; questions, lists and errors are still printed")
	o.Var(&o.rotate, "rotate-aes-key", "whether to replace the shared key once an accepted key has gone (default: the rotate_aes_key setting)")
	o.Var(&o.preserve, "preserve-minions", "whether to keep the minions' cached data, until keys are next removed")
	o.String("gen-keys", "", "make the key pair `NAME`.pem and NAME.pub")
	o.StringVar(&o.keysDir, "gen-keys-dir", ".", "put that pair in `DIR`")
	o.IntVar(&o.keySize, "keysize", wheel.MinKeyBits, "`BITS` in a new key")
	o.Bool("gen-signature", false, "sign the master's public key, for master_use_pubkey_signature")
	o.StringVar(&o.priv, "priv", "", "sign with the private key in `FILE`")
	o.StringVar(&o.pub, "pub", "", "sign the public key in `FILE`")
	o.StringVar(&o.signatureDir, "signature-path", "", "put the signature in `DIR`")
	o.BoolVar(&o.autoCreate, "auto-create", false, "make the signing pair if there is none")
	o.output = cli.AddOutputFlags(o.FlagSet)
	for _, name := range []string{"auth", "eauth", "external-auth", "username", "password"} {
		cli.Unsupported(o.FlagSet, name, "", true, "external authentication is not supported; run salt-key as the master's user")
	}
	return o
}

// check finds the one action that the parsed flags ask for.
func (o *options) check() error {
	if o.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q: put commas between ids, and quote globs", o.Arg(0))
	}
	var given []string
	choose := func(flag, action, word string) {
		if o.Changed(flag) {
			given = append(given, "--"+flag)
			o.action, o.word = action, word
		}
	}
	o.action, o.word = "list", "all"
	for _, a := range matchActions {
		choose(a.name, a.name, o.Lookup(a.name).Value.String())
		choose(a.name+"-all", a.name, a.all)
	}
	choose("gen-keys", "gen-keys", o.Lookup("gen-keys").Value.String())
	choose("gen-signature", "gen-signature", "")
	if len(given) > 1 {
		return fmt.Errorf("the options %s are mutually exclusive", strings.Join(given, "/"))
	}
	if o.action == "list" {
		if _, err := wheel.ParseStatus(o.word); err != nil {
			return fmt.Errorf("'%s' is not a valid argument to '--list'", o.word)
		}
	}
	return wheel.CheckKeyBits(o.keySize)
}

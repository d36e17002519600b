package wheel

import (
	"context"
	"fmt"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/core/crypt"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/pki"
	"github.com/brine/brine/framing/value"
)

// The sizes that a new key may have.
const (
	MinKeyBits = 2048
	maxKeyBits = 16384
)

// CheckKeyBits refuses a size of key that is unsafe, or that peers cannot use.
func CheckKeyBits(bits int) error {
	if bits < MinKeyBits {
		return fmt.Errorf("the minimum value for keysize is %d", MinKeyBits)
	}
	if bits > maxKeyBits {
		return fmt.Errorf("the maximum value for keysize is %d", maxKeyBits)
	}
	return nil
}

type genArgs struct {
	ID   string `salt:"id_" doc:"Has no bearing on the pair."`
	Bits int    `salt:"keysize" default:"2048" doc:"Bits in the key."`
}

func gen(_ context.Context, _ *Env, a genArgs) (*value.Map, error) {
	if err := CheckKeyBits(a.Bits); err != nil {
		return nil, module.Invalidf("%w", err)
	}
	key, err := crypt.GenerateKey(a.Bits)
	if err != nil {
		return nil, err
	}
	return value.NewMap("priv", string(key.PEM()), "pub", key.Public().PEM()+"\n"), nil
}

type genAcceptArgs struct {
	ID    string `salt:"id_,required" doc:"The minion's id."`
	Bits  int    `salt:"keysize" default:"2048" doc:"Bits in the key."`
	Force bool   `salt:"force" default:"false" doc:"Replace any key that the id has. Without this, the result is then empty."`
}

func genAccept(ctx context.Context, env *Env, a genAcceptArgs) (*value.Map, error) {
	if err := channel.CheckID(a.ID); err != nil {
		return nil, module.Invalidf("%w", err)
	}
	pair, err := gen(ctx, env, genArgs{Bits: a.Bits})
	if err != nil {
		return nil, err
	}
	// Two callers must not both be given a key for one id.
	env.installing.Lock()
	defer env.installing.Unlock()
	for _, state := range []pki.State{pki.Accepted, pki.Pending, pki.Rejected} {
		if !a.Force && !env.Roster.Keys.Lacks(state, a.ID) {
			return value.NewMap(), nil
		}
	}
	return pair, env.install(ctx, a.ID, pair.Text("pub"))
}

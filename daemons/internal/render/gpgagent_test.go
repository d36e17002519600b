package render

import (
	"log/slog"
	"sync"
	"testing"
)

func TestGPGAgentEndsWithItsLastUser(t *testing.T) {
	dir, encrypt := keyring(t)
	r, secret := newRenderer(t, Options{GPGKeyDir: dir}), encrypt("s3cret")
	ask := func(command string) string {
		answer, err := (&agentUse{dir: dir}).ask(t.Context(), "--no-autostart", command)
		if err != nil {
			t.Fatal(err)
		}
		return answer
	}
	decrypt := func() {
		if got, err := r.Decrypt(t.Context(), secret); got != "s3cret" {
			t.Errorf("got %v, %v", got, err)
		}
	}

	sites := ask("GETINFO pid") // making the key started it
	if decrypt(); sites == "" || ask("GETINFO pid") != sites {
		t.Fatalf("the site's own agent, %q, was not left alone", sites)
	}
	for ask("KILLAGENT"); ask("GETINFO pid") != ""; {
		continue
	}

	other := useAgent(t.Context(), dir, slog.Default())
	shared := ask("GETINFO pid")
	if decrypt(); shared == "" || ask("GETINFO pid") != shared {
		t.Errorf("the agent %q was stopped while in use", shared)
	}
	other.leave(t.Context())
	if pid := ask("GETINFO pid"); pid != "" {
		t.Errorf("the agent %s outlives its users", pid)
	}

	var renders sync.WaitGroup
	for range 4 {
		renders.Go(func() { decrypt(); decrypt() })
	}
	renders.Wait()
	if pid := ask("GETINFO pid"); pid != "" {
		t.Errorf("the agent %s outlives renders that overlapped", pid)
	}
}

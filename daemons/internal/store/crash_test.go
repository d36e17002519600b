package store

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"sync"
	"testing"
)

// writerEnv makes the test binary a writer to the store at this path.
const writerEnv = "BRINE_TEST_STORE_WRITER"

// writeUntilKilled prints the minion ID of each return once it is saved. If its
// parent dies first, the broken pipe ends it.
func writeUntilKilled(path string) {
	s, err := OpenSQLite(context.Background(), path)
	if err != nil {
		log.Fatal(err)
	}
	var wg sync.WaitGroup
	for worker := range 8 {
		wg.Go(func() {
			for i := 0; ; i++ {
				id := fmt.Sprint(os.Getpid(), "-", worker, "-", i)
				if _, err := s.SaveReturn(context.Background(), Return{JID: "1", Minion: id}); err != nil {
					log.Fatal(err)
				}
				fmt.Println(id)
			}
		})
	}
	wg.Wait()
}

func TestAcknowledgedWritesSurviveKill(t *testing.T) {
	path := scratch(t)
	for round := range 3 {
		cmd := exec.CommandContext(t.Context(), os.Args[0])
		cmd.Env, cmd.Stderr = append(os.Environ(), writerEnv+"="+path), os.Stderr
		out, err := cmd.StdoutPipe()
		check(t, err)
		check(t, cmd.Start())
		acknowledged := map[string]bool{}
		for lines := bufio.NewScanner(out); lines.Scan(); {
			acknowledged[lines.Text()] = true
			if len(acknowledged) == 100 {
				// A second process can read while the first one writes.
				s := open(t, path)
				_, err := s.Job(t.Context(), "1")
				check(t, err)
				check(t, s.Close())
			}
			if len(acknowledged) == 200+round {
				check(t, cmd.Process.Kill())
			}
		}
		if err := cmd.Wait(); err == nil || err.Error() != "signal: killed" {
			t.Fatalf("the writer ended with %v", err)
		}
		s := open(t, path)
		for _, ret := range collect(t, s.Returns(t.Context(), "1")) {
			delete(acknowledged, ret.Minion)
		}
		var integrity, mode string
		check(t, s.db.QueryRow("SELECT * FROM pragma_integrity_check, pragma_synchronous").Scan(&integrity, &mode))
		if len(acknowledged) > 0 || integrity != "ok" || mode != "2" {
			t.Fatalf("lost %v; integrity %s; synchronous %s", acknowledged, integrity, mode)
		}
		check(t, s.Close())
	}
}

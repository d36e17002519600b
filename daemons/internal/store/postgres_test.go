package store

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/brine/brine/conformance/fleet/fleettest"
	"github.com/brine/brine/daemons/internal/pg"
)

func TestPostgres(t *testing.T) {
	server := fleettest.New(t).StartPostgres()
	connect := func(t *testing.T) (*pg.DB, string) {
		name, err := server.NewDatabase(t.Context())
		check(t, err)
		db, err := pg.Open(t.Context(), server.URL(name))
		check(t, err)
		t.Cleanup(db.Close)
		return db, server.URL(name)
	}
	testStore(t, func(t *testing.T) Store {
		db, _ := connect(t)
		return NewPostgres(db)
	})

	t.Run("Fill", func(t *testing.T) {
		path, ctx := scratch(t), t.Context()
		runSQL(t, path, string(read(t, "testdata/format1.sql")))
		from := open(t, path)
		db, _ := connect(t)
		to, quiet := NewPostgres(db), func(string, int, bool) {}

		// A copy that does not read back the same is undone.
		_, err := db.Exec(ctx, `CREATE FUNCTION spoil() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.expires = 1; RETURN NEW; END';
			CREATE TRIGGER spoil BEFORE INSERT ON brine_tokens FOR EACH ROW EXECUTE FUNCTION spoil()`)
		check(t, err)
		if err := db.Fill(ctx, Tables(ctx, from), quiet); err == nil || collect(t, to.Jobs(ctx, OldestFirst)) != nil {
			t.Fatalf("a spoilt copy gave %v", err)
		}
		_, err = db.Exec(ctx, `DROP TRIGGER spoil ON brine_tokens`)
		check(t, err)

		check(t, db.Fill(ctx, Tables(ctx, from), quiet))
		if got, want := contents(t, to), contents(t, from); got != want {
			t.Errorf("the copy holds %s, not %s", got, want)
		}
		if err := db.Fill(ctx, Tables(ctx, from), quiet); err == nil || !strings.Contains(err.Error(), "not empty") {
			t.Errorf("a second copy gave %v", err)
		}
	})

	t.Run("Retry", func(t *testing.T) {
		db, _ := connect(t)
		for i, at := range []time.Time{noon, noon, noon.Add(time.Second)} {
			if fresh, err := NewPostgres(db).SaveReturn(t.Context(), Return{JID: "1", Minion: "a", Stored: at}); fresh != (i < 2) || err != nil {
				t.Errorf("try %d gives %v, %v", i, fresh, err)
			}
		}
	})

	t.Run("NewerFormat", func(t *testing.T) {
		db, url := connect(t)
		_, err := db.Exec(t.Context(), `UPDATE brine_cluster SET format = 2`)
		check(t, err)
		if _, err := pg.Open(t.Context(), url); err == nil || !strings.Contains(err.Error(), "newer Brine") {
			t.Error(err)
		}
	})

	t.Run("Away", func(t *testing.T) {
		db, _ := connect(t)
		s := NewPostgres(db)
		check(t, saveReturn(t, s, "1", "a", 1))
		check(t, server.Crash(t.Context()))
		for range 2 { // on a connection that has died, and on none
			wantError(t, saveReturn(t, s, "1", "b", 1), pg.ErrAway)
		}
		check(t, server.Start(t.Context()))
		check(t, s.PutToken(t.Context(), "a", packed(1), time.Now()))
		if got := collect(t, s.Returns(t.Context(), "1")); len(got) != 1 {
			t.Errorf("the returns are %v", got)
		}
	})
}

func contents(t *testing.T, s Store) string {
	jobs := collect(t, s.Jobs(t.Context(), OldestFirst))
	token, expires, err := s.Token(t.Context(), "hash")
	return fmt.Sprint(jobs, collect(t, s.Returns(t.Context(), jobs[0].JID)), collect(t, s.EachData(t.Context(), Grains)), string(token), expires, err)
}

func TestABadAddressIsNotQuoted(t *testing.T) {
	for _, address := range []string{"postgres://u:hunter2%@h/d", "postgres://u:hunter2/x@h/d", "postgres://u:a@hunter2@h/d", "postgres://u:1/hunter2@h/d", "postgres://u:hunter2@h/d?sslmode=odd"} {
		if db, err := pg.New(address); err == nil {
			db.Close()
			t.Error("taken:", address)
		} else if strings.Contains(err.Error(), "hunter2") {
			t.Error(err)
		}
	}
}

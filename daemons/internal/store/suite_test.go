package store

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

// testStore is what every Store must pass. open returns an empty one.
func testStore(t *testing.T, open func(*testing.T) Store) {
	for name, test := range map[string]func(*testing.T, Store){
		"Jobs": testJobs, "Returns": testReturns, "Paging": testPaging, "Expiry": testExpiry,
		"Lookup": testLookup, "Data": testData, "UpdateData": testUpdateData, "Tokens": testTokens, "Refusals": testRefusals, "Close": testClose,
	} {
		t.Run(name, func(t *testing.T) { test(t, open(t)) })
	}
}

// many is more than a page, and more than a batch of expiry.
const many = 300

var noon = time.Date(2025, 1, 2, 12, 0, 0, 5000, time.UTC)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

func packed(v any) pack.Raw {
	raw, err := pack.Encode(v)
	if err != nil {
		panic(err)
	}
	return raw
}

func collect[T any](t *testing.T, seq iter.Seq2[T, error]) (all []T) {
	t.Helper()
	for v, err := range seq {
		check(t, err)
		all = append(all, v)
	}
	return all
}

// together runs do for n keys at once.
func together(t testing.TB, n int, do func(key string) error) {
	t.Helper()
	errs := make([]error, n)
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { errs[i] = do(fmt.Sprintf("%05d", i)) })
	}
	wg.Wait()
	check(t, errors.Join(errs...))
}

func saveReturn(t *testing.T, s Store, jid, minion string, result any) error {
	_, err := s.SaveReturn(t.Context(), Return{JID: jid, Minion: minion, Load: value.NewMap("return", result)})
	return err
}

func testJobs(t *testing.T, s Store) {
	const jid = "1'; --\x00\xff"
	want := Job{JID: jid, Load: value.NewMap("z", []byte("b"), 1, nil), Minions: []string{"b", "a"}, Publisher: "peer"}
	check(t, s.SaveJob(t.Context(), want))
	wantError(t, s.SaveJob(t.Context(), Job{JID: jid}), ErrExists)
	got, err := s.Job(t.Context(), jid)
	check(t, err)
	if want.Stored = got.Stored; fmt.Sprint(got) != fmt.Sprint(want) || time.Since(got.Stored).Abs() > time.Hour {
		t.Errorf("got %v, want %v", got, want)
	}
	_, err = s.Job(t.Context(), "1'; --")
	wantError(t, err, ErrNotFound)
}

func testReturns(t *testing.T, s Store) {
	for i, wantFresh := range []bool{true, false} {
		load := value.NewMap("fun", "test.echo", "fun_args", []string{"x"}, "return", i)
		if fresh, err := s.SaveReturn(t.Context(), Return{JID: "1", Minion: "a", Load: load}); fresh != wantFresh || err != nil {
			t.Fatalf("return %d gave %v, %v", i, fresh, err)
		}
	}
	if got := collect(t, s.Returns(t.Context(), "1")); len(got) != 1 || got[0].Load.Get("return") != int64(0) {
		t.Errorf("got %v", got)
	}
	job, err := s.Job(t.Context(), "1")
	check(t, err)
	const want = "{'jid': '1', 'tgt': 'a', 'tgt_type': 'glob', 'arg': ['x'], 'fun': 'test.echo', 'fun_args': ['x']} [a]"
	if got := fmt.Sprint(job.Load, job.Minions); got != want {
		t.Errorf("the job made from the return is %s", got)
	}
}

func testPaging(t *testing.T, s Store) {
	together(t, many, func(key string) error {
		return errors.Join(saveReturn(t, s, "wide", key, 1), s.SaveJob(t.Context(), Job{JID: key}),
			s.PutData(t.Context(), Grains, key, packed(make([]byte, 8000)), noon))
	})
	jids := func(order Order) (ids []string) {
		for _, job := range collect(t, s.Jobs(t.Context(), order)) {
			ids = append(ids, job.JID)
		}
		return ids
	}
	oldest, newest := jids(OldestFirst), jids(NewestFirst)
	if slices.Reverse(newest); len(oldest) != many+1 || oldest[0] != "wide" || !slices.Equal(oldest, newest) {
		t.Errorf("jobs are listed as %v and, reversed, %v", oldest, newest)
	}
	ids, returns := collect(t, s.DataIDs(t.Context(), Grains)), collect(t, s.Returns(t.Context(), "wide"))
	if len(ids) != many || len(returns) != many || !slices.IsSorted(ids) {
		t.Fatalf("%d returns, and IDs %v", len(returns), ids)
	}
	// Deleting the last entry early shows that it had not been read yet.
	n := 0
	for e, err := range s.EachData(t.Context(), Grains) {
		check(t, err)
		if n == 0 {
			check(t, s.DeleteData(t.Context(), Grains, ids[many-1]))
		}
		if e.ID != ids[n] || returns[n].Minion != e.ID {
			t.Fatalf("entry %d is %s", n, e.ID)
		}
		n++
	}
	if n != many-1 {
		t.Errorf("%d entries", n)
	}
}

func testExpiry(t *testing.T, s Store) {
	together(t, many, func(key string) error {
		return errors.Join(saveReturn(t, s, "99999999999999999999", key, 1), saveReturn(t, s, key, "a", 1))
	})
	check(t, saveReturn(t, s, "0", "a", 1))
	kept, err := s.Job(t.Context(), "0")
	check(t, err)
	if n, err := s.ExpireJobs(t.Context(), kept.Stored); n != many+1 || err != nil {
		t.Fatalf("expired %d, %v", n, err)
	}
	for jid, want := range map[string]int{"99999999999999999999": 0, "00007": 0, "0": 1} {
		if got := collect(t, s.Returns(t.Context(), jid)); len(got) != want {
			t.Errorf("job %s has %d returns", jid, len(got))
		}
	}
}

func testData(t *testing.T, s Store) {
	for _, bank := range []string{Grains, Pillar, Mine} {
		check(t, s.PutData(t.Context(), bank, "a", packed("old"), noon.Add(-time.Hour)))
		check(t, s.PutData(t.Context(), bank, "a", packed(bank), noon))
		check(t, s.PutData(t.Context(), bank, "b", packed(1), noon))
	}
	check(t, s.DeleteMinion(t.Context(), "b"))
	for _, bank := range []string{Grains, Pillar, Mine} {
		if got, at, err := s.Data(t.Context(), bank, "a"); !slices.Equal(got, packed(bank)) || !at.Equal(noon) || err != nil {
			t.Errorf("%s holds %q, %v, %v", bank, got, at, err)
		}
		_, _, err := s.Data(t.Context(), bank, "b")
		wantError(t, err, ErrNotFound)
	}
}

func testLookup(t *testing.T, s Store) {
	has := func(id string) bool { return id[4]%3 != 0 && id < fmt.Sprintf("%05d", many) }
	together(t, many, func(id string) error {
		if !has(id) {
			return nil
		}
		return s.PutData(t.Context(), Grains, id, packed(id), noon)
	})
	lookup, stop := NewLookup(t.Context(), s)
	defer stop()
	for i := range many/2 + 5 {
		for _, n := range []int{2 * i, 2 * i, i} { // ahead, again and behind
			id := fmt.Sprintf("%05d", n)
			got, err := lookup(Grains, id)
			if err != nil || has(id) != (got != nil) || has(id) && !slices.Equal(got, packed(id)) {
				t.Fatalf("%s gave %q, %v", id, got, err)
			}
		}
	}
}

func testUpdateData(t *testing.T, s Store) {
	update := func(change func(pack.Raw) (pack.Raw, error)) error {
		return s.UpdateData(t.Context(), Mine, "a", noon, change)
	}
	together(t, 100, func(string) error {
		return update(func(old pack.Raw) (pack.Raw, error) {
			text, _ := old.Bytes()
			return packed(string(text) + "x"), nil
		})
	})
	wantError(t, update(func(pack.Raw) (pack.Raw, error) { return nil, errors.ErrUnsupported }), errors.ErrUnsupported)
	wantError(t, update(func(pack.Raw) (pack.Raw, error) { return pack.Raw{0x91}, nil }), pack.ErrTruncated)
	if update(func(pack.Raw) (pack.Raw, error) { panic("oops") }) == nil {
		t.Error("a panic gave no error")
	}
	got, _, err := s.Data(t.Context(), Mine, "a")
	if text, _ := got.Bytes(); len(text) != 100 || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	check(t, update(func(pack.Raw) (pack.Raw, error) { return nil, nil }))
	_, _, err = s.Data(t.Context(), Mine, "a")
	wantError(t, err, ErrNotFound)
}

func testTokens(t *testing.T, s Store) {
	now := time.Now().Truncate(time.Second)
	together(t, many, func(key string) error { return s.PutToken(t.Context(), key, packed(1), now) })
	check(t, s.PutToken(t.Context(), "live", packed("user"), now.Add(time.Hour)))
	_, _, err := s.Token(t.Context(), "00001")
	wantError(t, err, ErrNotFound)
	if n, err := s.ExpireTokens(t.Context(), now); n != many || err != nil {
		t.Errorf("expired %d, %v", n, err)
	}
	if got, expires, err := s.Token(t.Context(), "live"); !slices.Equal(got, packed("user")) || expires.Sub(now) != time.Hour {
		t.Errorf("got %q, %v, %v", got, expires, err)
	}
	check(t, s.DeleteToken(t.Context(), "live"))
	_, _, err = s.Token(t.Context(), "live")
	wantError(t, err, ErrNotFound)
}

func testRefusals(t *testing.T, s Store) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for name, err := range map[string]error{
		"empty ID":      s.SaveJob(t.Context(), Job{}),
		"long ID":       saveReturn(t, s, string(make([]byte, maxKey+1)), "a", 1),
		"foreign value": saveReturn(t, s, "1", "a", struct{}{}),
		"unknown bank":  s.PutData(t.Context(), "grain", "a", packed(1), noon),
		"no value":      s.PutData(t.Context(), Grains, "a", nil, noon),
		"ended context": s.SaveJob(ended, Job{JID: "2"}),
	} {
		if err == nil {
			t.Errorf("%s: no error", name)
		}
	}
	if jobs := collect(t, s.Jobs(t.Context(), OldestFirst)); jobs != nil {
		t.Errorf("stored %v", jobs)
	}
}

func testClose(t *testing.T, s Store) {
	together(t, many, func(key string) error {
		if key == "00150" {
			return s.Close()
		}
		if err := s.SaveJob(t.Context(), Job{JID: key}); !errors.Is(err, ErrClosed) {
			return err
		}
		return nil
	})
	wantError(t, s.DeleteToken(t.Context(), "a"), ErrClosed)
	_, err := s.Job(t.Context(), "1")
	wantError(t, err, ErrClosed)
}

package lru

import (
	"slices"
	"sync"
	"testing"

	"pgregory.net/rapid"
)

func TestMatchesModel(t *testing.T) {
	type item struct{ key, cost int }
	rapid.Check(t, func(t *rapid.T) {
		const maxEntries, maxCost = 4, 20
		c := New[int, item](maxEntries, maxCost)
		var model []item // least recently used first
		total := func() (sum int) {
			for _, it := range model {
				sum += it.cost
			}
			return sum
		}
		take := func(t *rapid.T) (item, bool) {
			key := rapid.IntRange(0, 6).Draw(t, "key")
			i := slices.IndexFunc(model, func(it item) bool { return it.key == key })
			if i < 0 {
				return item{key: key}, false
			}
			it := model[i]
			model = slices.Delete(model, i, i+1)
			return it, true
		}
		t.Repeat(map[string]func(*rapid.T){
			"put": func(t *rapid.T) {
				it, _ := take(t)
				it.cost = rapid.IntRange(0, maxCost+1).Draw(t, "cost")
				if c.Put(it.key, it, it.cost); it.cost <= maxCost {
					model = append(model, it)
				}
				for len(model) > maxEntries || total() > maxCost {
					model = model[1:]
				}
			},
			"get": func(t *rapid.T) {
				want, have := take(t)
				if got, ok := c.Get(want.key); ok != have || ok && got != want {
					t.Fatalf("got %v, %v; want %v, %v", got, ok, want, have)
				}
				if have {
					model = append(model, want)
				}
			},
			"delete": func(t *rapid.T) { it, _ := take(t); c.Delete(it.key) },
			"clear":  func(*rapid.T) { c.Clear(); model = nil },
			"": func(t *rapid.T) {
				if n, cost := c.Size(); n != len(model) || cost != total() {
					t.Fatalf("%d entries cost %d; want %v", n, cost, model)
				}
			},
		})
	})
}

func TestConcurrentUseStaysBounded(t *testing.T) {
	c := New[int, int](100, 50)
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for i := range 1000 {
				c.Put(i, i, 5)
				c.Get(i - 1)
			}
		})
	}
	wg.Wait()
	if n, cost := c.Size(); n != 10 || cost != 50 {
		t.Errorf("%d entries cost %d", n, cost)
	}
}

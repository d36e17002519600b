package master

import (
	"math"
	"slices"
	"strings"

	"github.com/brine/brine/framing/value"
)

// oddValues are put in the place of a request's own. Saved inputs name them and
// oddWords by position, so new ones go at the end.
var oddValues = []any{
	nil, true, false, int64(0), int64(1), int64(-1), int64(10), int64(1 << 31), int64(math.MaxInt64), int64(math.MinInt64),
	0.5, -1e308, 1e308, math.NaN(), math.Inf(1), "", " ", "\x00", "a\n\nb", "é\u2028", []byte("\xff"), []byte("web"), strings.Repeat("a", 5000),
	".", "..", "/", "../bait", "../bait/top.sls", "../../bait", "../../bait/top.sls", "../../../bait", "a/../../bait/top.sls", "$BAIT", "$BAIT/top.sls",
	`..\bait\top.sls`, "../../db/files/f", "../../../../../../bait/f", "|../bait/top.sls", "top.sls?saltenv=../bait",
	"(", "[", "{{ 1 // 0 }}", "%s", "a,b", "a=[1, {b: 2}]", "not", "web or ( db", "E@(", "I@secret:*", "J@secret:.*", "N@webs", "S@::/0",
	value.NewList(), value.NewList(nil), value.NewList("..", "..", "db", "files", "f"), value.NewList(value.NewList()), value.NewMap(),
	value.NewMap(1, 2, nil, nil), value.NewMap("__kwarg__", true), value.NewMap("__saltmine_acl__", 1), nested(120), nested(250), nested(253),
}

// oddWords are the names of fields and arguments, and values that mean something.
var oddWords = strings.Fields(`cmd id fun arg kwarg kwargs tgt tgt_type jid ret return retcode success out user key token eauth username password
	client delimiter saltenv env pillarenv path prefix loc gzip data dest tag events pretag clear grains pillar_override extra_minion_data ext
	minions timeout tmo form no_parse sig nocache fun_args resource_id token_expire metadata match include_rejected include_denied include_accepted
	match_dict hash_type batch batch_wait sub raw failhard full_return search_function search_target search_metadata start_time end_time count
	backend back fsbackend sources allow_tgt allow_tgt_type __data__ __kwarg__ __pub_user name minion autosign_grains pub nonce enc_algo
	glob pcre list grain grain_pcre pillar pillar_pcre pillar_exact ipcidr compound compound_pillar_exact nodegroup range
	web db * both base dev __env__ req 1 full boss ann sudo_ann root sharedsecret $KEY $TOKEN $PASSWORD $PUB $OTHERPUB
	test.ping test.arg cmd.run saltutil.find_job state.sls key.delete key.accept jobs.list_job cache.pillar
	local local_async local_batch local_subset runner runner_async wheel wheel_async`)

func nested(depth int) any {
	var v any
	for range depth {
		v = value.NewList(v)
	}
	return v
}

// A slot is one place in a request that holds a value.
type slot struct {
	value  any
	set    func(any)
	remove func()
}

func slotsOf(v any, depth int) (slots []slot) {
	if depth == 8 {
		return nil
	}
	switch v := v.(type) {
	case *value.Map:
		for key, item := range v.All() {
			slots = append(slots, slot{item, func(other any) { v.Set(key, other) }, func() { v.Delete(key) }})
			slots = append(slots, slotsOf(item, depth+1)...)
		}
	case *value.List:
		for i, item := range v.Items {
			slots = append(slots, slot{item, func(other any) { v.Items[i] = other }, func() { v.Items = slices.Delete(v.Items, i, i+1) }})
			slots = append(slots, slotsOf(item, depth+1)...)
		}
	}
	return slots
}

// edit changes a request's structure, which changes to its bytes would mostly
// just break. Each three bytes say where, how, and with what.
func edit(request any, edits []byte) any {
	for step := range slices.Chunk(edits[:min(len(edits)/3, 8)*3], 3) {
		slots := append(slotsOf(request, 0), slot{request, func(any) {}, func() {}})
		at, odd, word := slots[int(step[0])%len(slots)], value.Clone(oddValues[int(step[2])%len(oddValues)]), oddWords[int(step[2])%len(oddWords)]
		switch step[1] % 8 {
		case 0, 1:
			at.set(odd)
		case 2:
			at.set(word)
		case 3:
			at.remove()
		case 4:
			at.set(value.NewList(at.value, word))
		case 5:
			at.set(value.NewMap(word, at.value))
		default:
			if list, ok := at.value.(*value.List); ok {
				list.Append(odd)
				continue
			}
			m, ok := at.value.(*value.Map)
			if !ok {
				m, _ = request.(*value.Map)
			}
			if m != nil {
				m.Set(word, value.Clone(oddValues[int(step[1])/4%len(oddValues)]))
			}
		}
	}
	return request
}

// fillAll applies [site.fill] to each text in a request.
func (s *site) fillAll(request any) {
	for _, at := range slotsOf(request, 0) {
		if text, ok := at.value.(string); ok {
			at.set(s.fill(text))
		}
	}
}

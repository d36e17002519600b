package render

import (
	"math/rand/v2"
	"regexp"
	"strings"
)

// grammar maps each symbol to its expansions, split at " ¦ ". Where a symbol
// also has a lower-case entry, that lists its leaves. It stays clear of what
// Python leaves to chance, such as the order of a set or an object's address.
var grammar = map[string]string{
	"i": `0 ¦ 1 ¦ 2 ¦ 3 ¦ 5 ¦ 7 ¦ (-1) ¦ (-3) ¦ 12`,
	"n": `‹i› ¦ ‹i› ¦ 255 ¦ 1234567 ¦ 9223372036854775807 ¦ (-9223372036854775808) ¦ 100000000000000000000 ¦ grains.cpus ¦ true`,
	"N": `(‹N› ‹op› ‹N›) ¦ (‹i› ** 3) ¦ (-‹N›) ¦ (‹N›|abs) ¦ (‹L›|length) ¦ (‹S›|count) ¦ (‹S›|int) ¦ (‹S›|int(-1, 16)) ¦ (‹F›|int) ¦ ` +
		`‹S›.find(‹s›) ¦ ‹S›.rfind(‹s›, ‹i›) ¦ ‹S›.count(‹s›, ‹i›, ‹i›) ¦ ‹L›.count(‹a›) ¦ ‹L›.index(‹a›) ¦ (‹S›|wordcount) ¦ (‹N›|round(‹i›)) ¦ ([‹N›, ‹N›]|sum)`,
	"op": `+ ¦ - ¦ * ¦ // ¦ %`,
	"f":  `0.0 ¦ 0.5 ¦ 2.5 ¦ (-1.25) ¦ 2.675 ¦ 1e-5 ¦ 100.0 ¦ 123456.789 ¦ 1e16`,
	"F":  `(‹F› ‹op› ‹N›) ¦ (‹F› ‹op› ‹f›) ¦ (‹N› / ‹N›) ¦ (‹S›|float) ¦ (‹F›|round(‹i›)) ¦ (‹f›|round(1, 'floor')) ¦ (‹f›|round(0, 'ceil')) ¦ (‹F›|abs) ¦ ([‹N›, ‹F›]|avg)`,
	"s": `'' ¦ 'a' ¦ 'b' ¦ ' ' ¦ ',' ¦ 'a,b,,c' ¦ ' Hello  wORLD ' ¦ 'héllo→x' ¦ "it's" ¦ 'a"b' ¦ '12' ¦ '-1.50' ¦ '0x1F' ¦ ` +
		`'one\ntwo\n\nthree\n' ¦ 'a\tb\r\nc' ¦ 'x-y_z (w)' ¦ 'yes' ¦ 'a: b' ¦ grains.os`,
	"S": `(‹S› + ‹S›) ¦ (‹A› ~ ‹A›) ¦ (‹S› * ‹i›) ¦ ‹S›‹slice› ¦ ‹S›[‹i›] ¦ ‹S›.‹strm› ¦ ‹S›.‹strm› ¦ (‹S›|‹strf›) ¦ (‹S›|‹strf›) ¦ (‹A›|string) ¦ (‹L›|join(‹s›)) ¦ ` +
		`‹s›.join(‹W›) ¦ ('%‹flag›‹width›‹prec›‹iverb›' % ‹N›) ¦ ('%‹flag›‹width›‹prec›‹fverb›' % ‹F›) ¦ ('%‹flag›‹width›‹prec›s %r' % (‹A›, ‹A›)) ¦ ('<%s>' % ‹A›) ¦ ` +
		`('%s=%s'|format(‹A›, ‹A›)) ¦ '{:‹align›‹sign›‹width›‹group›‹iverb›}'.format(‹N›) ¦ '{:‹align›‹sign›‹width›‹group›‹prec›‹fverb›}'.format(‹F›) ¦ ` +
		`'{:‹sign›‹width›‹prec›}'.format(‹F›) ¦ '{:‹align›‹width›‹prec›}'.format(‹S›) ¦ '{1}{0!r}{k!a}'.format(‹A›, ‹A›, k=‹A›)`,
	"flag":  ` ¦  ¦ - ¦ 0 ¦ + ¦ # ¦ +0`,
	"width": ` ¦ 4 ¦ 09 ¦ 12`,
	"prec":  ` ¦  ¦ .0 ¦ .1 ¦ .3`,
	"align": ` ¦  ¦ < ¦ > ¦ *^`,
	"sign":  ` ¦  ¦ + ¦ #`,
	"group": ` ¦  ¦ , ¦ _`,
	"iverb": `d ¦ d ¦ x ¦ X ¦ o ¦ f`,
	"fverb": `f ¦ e ¦ g ¦ G`,
	"slice": `[‹i›:] ¦ [:‹i›] ¦ [‹i›:‹i›] ¦ [::‹i›] ¦ [‹i›:‹i›:‹i›]`,
	"strm": `upper() ¦ lower() ¦ title() ¦ capitalize() ¦ swapcase() ¦ strip() ¦ lstrip(‹s›) ¦ rstrip(‹s›) ¦ replace(‹s›, ‹s›) ¦ replace(‹s›, ‹s›, ‹i›) ¦ ` +
		`center(‹i›) ¦ ljust(‹i›, '.') ¦ rjust(‹i›) ¦ zfill(‹i›) ¦ removeprefix(‹s›) ¦ removesuffix(‹s›) ¦ expandtabs(‹i›)`,
	"strf": `upper ¦ lower ¦ title ¦ capitalize ¦ trim ¦ trim(‹s›) ¦ reverse ¦ center(‹i›) ¦ indent ¦ indent(‹i›, true) ¦ indent('> ', blank=true) ¦ replace(‹s›, ‹a›) ¦ ` +
		`truncate(‹i›) ¦ truncate(5, true, '~', 0) ¦ wordwrap(‹i›) ¦ urlencode ¦ quote ¦ yaml_dquote ¦ yaml_encode ¦ base64_encode ¦ md5 ¦ to_camelcase ¦ regex_escape ¦ ` +
		`regex_replace('(\\w)(\\W|$)', '\\2\\1') ¦ path_join(‹s›) ¦ first ¦ last ¦ default(‹s›, true)`,
	"w": `['b', 'A', 'a', 'C'] ¦ [‹s›, ‹s›] ¦ ['x']`,
	"W": `‹S›.split() ¦ ‹S›.split(‹s›) ¦ ‹S›.split(none, ‹i›) ¦ ‹S›.rsplit(‹s›, ‹i›) ¦ ‹S›.rsplit(none, ‹i›) ¦ ‹S›.splitlines() ¦ ‹S›.splitlines(true) ¦ (‹S›.partition(‹s›)|list) ¦ ` +
		`(‹S›.rpartition(‹s›)|list) ¦ (‹S›|list) ¦ (‹W›|sort) ¦ (‹W›|sort(true, true)) ¦ (‹W›|sorted_ignorecase) ¦ (‹L›|map('string')|list) ¦ (‹W›|map('replace', 'a', 'b')|list)`,
	"l": `[] ¦ [3, 1, 2, 1] ¦ [‹a›, ‹a›] ¦ ‹w› ¦ [[1, 2], [], [0]]`,
	"L": `‹W› ¦ [‹A›, ‹A›] ¦ (‹L› + ‹L›) ¦ (‹L› * ‹i›) ¦ ‹L›‹slice› ¦ (range(‹i›, ‹i›, ‹i›)|list) ¦ (‹L›|‹listf›|list) ¦ (‹L›|‹listf›|list) ¦ ` +
		`(‹D›|dictsort) ¦ (‹D›.items()|list) ¦ (‹D›.values()|list) ¦ (‹D›|list) ¦ (‹D›|items|list)`,
	"listf": `reverse ¦ unique ¦ select ¦ reject('‹test›') ¦ select('‹cmp›', ‹a›) ¦ batch(2) ¦ batch(3, ‹a›) ¦ slice(2) ¦ slice(3, ‹a›) ¦ union(‹L›) ¦ intersect(‹L›) ¦ ` +
		`difference(‹L›) ¦ symmetric_difference(‹L›) ¦ zip(‹L›) ¦ map(attribute=0, default=9) ¦ selectattr('0', 'defined')`,
	"d":   `{} ¦ {'b': 1, 'A': ‹a›} ¦ {2: 'x', 1: none} ¦ {'a': {'b': [1]}}`,
	"D":   `{‹S›: ‹A›, ‹s›: ‹A›} ¦ dict(‹D›, k=‹A›) ¦ ‹D›.copy() ¦ dict(‹W›|zip(‹L›))`,
	"cmp": `== ¦ != ¦ < ¦ <= ¦ > ¦ >=`,
	"b":   `true ¦ false`,
	"B": `(‹N› ‹cmp› ‹F›) ¦ (‹S› ‹cmp› ‹S›) ¦ (‹L› ‹cmp› ‹L›) ¦ (‹A› == ‹A›) ¦ (‹i› ‹cmp› ‹i› ‹cmp› ‹i›) ¦ (‹s› in ‹S›) ¦ (‹A› not in ‹L›) ¦ (‹a› in ‹D›) ¦ (not ‹A›) ¦ ` +
		`(‹A› is ‹test›) ¦ (‹A› is not ‹test›) ¦ (‹N› is divisibleby ‹i›) ¦ ‹S›.‹is›() ¦ ‹S›.startswith((‹s›, ‹s›)) ¦ ‹S›.endswith(‹s›, ‹i›) ¦ (‹A›|to_bool)`,
	"test": `defined ¦ undefined ¦ none ¦ string ¦ number ¦ integer ¦ float ¦ boolean ¦ mapping ¦ sequence ¦ iterable ¦ list ¦ true ¦ false ¦ lower ¦ upper ¦ callable`,
	"is":   `isalpha ¦ isdigit ¦ isalnum ¦ isspace ¦ islower ¦ isupper ¦ istitle ¦ isascii ¦ isidentifier ¦ isprintable`,
	"a":    `‹i› ¦ ‹s› ¦ ‹f› ¦ ‹b› ¦ none`,
	"A": `‹N› ¦ ‹F› ¦ ‹S› ¦ ‹S› ¦ ‹L› ¦ ‹D› ¦ ‹B› ¦ (‹A›, ‹a›) ¦ (‹A› or ‹A›) ¦ (‹A› and ‹A›) ¦ (‹A› if ‹A› else ‹A›) ¦ (‹L›[‹i›]|d(‹a›)) ¦ ‹D›.get(‹a›, ‹A›) ¦ ` +
		`(‹D›.a|default(‹A›)) ¦ (‹W›|max) ¦ ([‹N›, ‹F›]|min) ¦ (‹A› ‹op› ‹i›) ¦ (‹D›|traverse('a:b:0', ‹a›)) ¦ (‹i› + ‹i› * ‹i› - -‹i› ** 2 ~ '' if ‹b› and not ‹b› or ‹b› else ‹i›|abs // 2)`,

	"v":    `x ¦ y`,
	"o":    `{% ¦ {% ¦ {%- ¦ {%+`,
	"c":    `%} ¦ %} ¦ -%} ¦ +%}`,
	"text": ` ¦ t ¦ ` + "\n ¦ \n   ¦  u \n\n\t ¦ \r\n ¦   ",
	"t": `‹text› ¦ ‹text›{{ ‹v› }}‹text› ¦ ‹text›{{- ‹v› -}}‹text› ¦ ‹text›{# c #}‹text› ¦ ‹text›{#- c -#}‹text› ¦ ‹o› set ‹v› = ‹a› ‹c›‹text› ¦ ` +
		`‹o› set ns.n = ns.n + 1 ‹c› ¦ ‹o› do l.‹change› ‹c› ¦ ‹o› do m.‹edit› ‹c› ¦ ‹text›‹o› raw %}‹text›{{ r }}‹text›‹o› endraw ‹c›‹text›`,
	"T": `‹T›‹T› ¦ ‹T›‹T›‹T› ¦ ‹o› if ‹A› ‹c›‹T›‹o› elif ‹b› ‹c›‹T›‹o› else ‹c›‹T›‹o› endif ‹c› ¦ ` +
		`‹o› for ‹v› in ‹l›‹cond› ‹c›‹T›‹turn›‹T›‹o› else ‹c›‹T›‹o› endfor ‹c› ¦ ‹o› with ‹v› = ‹v› ~ 1 ‹c›‹T›‹o› endwith ‹c› ¦ ` +
		`‹o› set ‹v› ‹c›‹T›‹o› endset ‹c› ¦ ‹o› filter upper ‹c›‹T›‹o› endfilter ‹c› ¦ ` +
		`‹o› macro f(‹v›, z=‹a›) ‹c›‹T›{{ z }}‹o› endmacro ‹c›{{ f(‹a›) }}{{ f(1, z=2) }} ¦ ‹o› call(‹v›) twice() ‹c›‹T›‹o› endcall ‹c›`,
	"cond": ` ¦  ¦  if x ¦  if y != 1 ¦  if ns.n < 2`,
	"turn": `{{ loop.index }}{{ loop.last }} ¦ {{ loop.revindex0 }}{{ loop.first }} ¦ {{ loop.length }} ¦ {% if ‹v› %}{% break %}{% endif %} ¦ ` +
		`{% if loop.index is odd %}{% continue %}{% endif %}`,
	"change": `append(‹a›) ¦ extend(‹l›) ¦ insert(‹i›, ‹a›) ¦ pop() ¦ pop(‹i›) ¦ reverse() ¦ remove(1)`,
	"edit":   `update({‹a›: ‹a›}) ¦ setdefault(‹a›, ‹a›) ¦ pop(‹a›, 0) ¦ update(k=l) ¦ popitem()`,
	"header": ` ¦  ¦ #jinja2: {"trim_blocks": ‹b›, "lstrip_blocks": ‹b›, "keep_trailing_newline": ‹b›}` + "\n",

	"start": `{{ ‹A› }} ¦ {{ ‹S› }} ¦ {{ ‹L› }} ¦ {{ ‹N› }} {{ ‹F› }} ¦ {{ ‹B› }} ¦ {{ ‹A›|‹dump› }} ¦ ‹program› ¦ ‹program›`,
	"dump":  `json ¦ json(false, 2) ¦ tojson ¦ yaml ¦ yaml(false) ¦ e`,
	"program": `‹header›‹text›{% set x, y, l, m, ns = 1, '', [1, 2, 3], {'k': 0}, namespace(n=0) %}` +
		`{% macro twice() %}{{ caller(1) }}{{ caller('c') }}{% endmacro %}‹T›{{ x }}{{ y }}{{ l }}{{ m }}{{ ns.n }}‹text›`,
}

var symbol = regexp.MustCompile(`‹\w+›`)

// generate returns the same templates for the same seed.
func generate(seed uint64, count int) []string {
	random := rand.New(rand.NewPCG(seed, 0))
	var expand func(name string, depth int) string
	expand = func(name string, depth int) string {
		if leaves := strings.ToLower(name); leaves != name {
			if depth--; depth < 0 || random.IntN(8) == 0 {
				name = leaves
			}
		}
		choices := strings.Split(grammar[name], " ¦ ")
		return symbol.ReplaceAllStringFunc(choices[random.IntN(len(choices))], func(inner string) string {
			return expand(strings.Trim(inner, "‹›"), depth)
		})
	}
	templates := make([]string, count)
	for i := range templates {
		templates[i] = expand("start", 1+random.IntN(3))
	}
	return templates
}

package target

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"

	"github.com/brine/brine/daemons/internal/data"
	"github.com/brine/brine/framing/value"
)

// enginePrefix begins a word such as "L@a,b", "G@os:Debian" or "G|@os|Debian".
// It takes in the first character of the pattern, which must not be empty.
var enginePrefix = regexp.MustCompile(`^(?:([GPIJ])(.)?|([LSERTM]))@(.)`)

var engines = map[string]string{
	"G": "grain", "P": "grain_pcre", "I": "pillar", "J": "pillar_pcre",
	"L": "list", "S": "ipcidr", "E": "pcre",
	"R": "range", "T": "resource", "M": "managing_minion",
}

func isOperator(word string) bool {
	return word == "and" || word == "or" || word == "not" || word == "(" || word == ")"
}

// A parser reads this grammar, in which "a not b" is "a and not b":
//
//	either  = both { "or" both }
//	both    = factor { "and" factor | "not" operand }
//	factor  = [ "not" ] operand
//	operand = word | "(" either ")"
type parser struct {
	*Matcher
	words       []string
	exactPillar bool
}

func (m *Matcher) compound(tgt any, tgtType string, nodegroups *value.Map) (expr, error) {
	words, err := expand(tgt, tgtType, nodegroups)
	if err != nil {
		return nil, err
	}
	p := parser{m, words, tgtType == "compound_pillar_exact"}
	e, err := p.either(0)
	if err == nil && len(p.words) > 0 {
		err = p.expected(`"and" or "or"`)
	}
	return e, err
}

func (p *parser) at(word string) bool { return len(p.words) > 0 && p.words[0] == word }

func (p *parser) eat(word string) bool {
	found := p.at(word)
	if found {
		p.words = p.words[1:]
	}
	return found
}

func (p *parser) expected(what string) error {
	if len(p.words) == 0 {
		return errors.New("expected " + what + " at the end")
	}
	return fmt.Errorf("expected %s before %.100q", what, p.words[0])
}

func (p *parser) either(depth int) (expr, error) {
	var terms []expr
	for more := true; more; more = p.eat("or") {
		e, err := p.both(depth)
		if err != nil {
			return nil, err
		}
		terms = append(terms, e)
	}
	return join(terms, yes), nil
}

func (p *parser) both(depth int) (expr, error) {
	var terms []expr
	for more := true; more; more = p.eat("and") || p.at("not") {
		e, err := p.factor(depth)
		if err != nil {
			return nil, err
		}
		terms = append(terms, e)
	}
	return join(terms, no), nil
}

// join is "or" if yes decides it, and "and" if no does.
func join(terms []expr, decisive verdict) expr {
	return func(s *subject) verdict {
		result := yes - decisive
		for _, term := range terms {
			switch v := term(s); {
			case v == decisive || s.err != nil:
				return v
			case v == maybe:
				result = maybe
			}
		}
		return result
	}
}

func (p *parser) factor(depth int) (expr, error) {
	if !p.eat("not") {
		return p.operand(depth)
	}
	listed, grouped := p.listed, p.at("(")
	e, err := p.operand(depth)
	if !grouped {
		p.listed = listed // Nobody misses the minions of "not L@a,b".
	}
	return func(s *subject) verdict { return yes - e(s) }, err
}

func (p *parser) operand(depth int) (expr, error) {
	if p.eat("(") {
		if depth == value.MaxDepth {
			return nil, fmt.Errorf("parentheses nest deeper than %d", value.MaxDepth)
		}
		e, err := p.either(depth + 1)
		if err == nil && !p.eat(")") {
			err = p.expected(`"and", "or" or ")"`)
		}
		return e, err
	}
	if len(p.words) == 0 || isOperator(p.words[0]) {
		return nil, p.expected("a target")
	}
	word := p.words[0]
	p.words = p.words[1:]
	prefix := enginePrefix.FindStringSubmatch(word)
	if prefix == nil {
		return p.simple(word, "glob", "")
	}
	tgtType := engines[prefix[1]+prefix[3]]
	if p.exactPillar && (prefix[1] == "I" || prefix[1] == "J") {
		tgtType = "pillar_exact"
	}
	e, err := p.simple(word[len(prefix[0])-len(prefix[4]):], tgtType, cmp.Or(prefix[2], data.Delimiter))
	if err != nil {
		return nil, fmt.Errorf("%s target %.100q: %w", tgtType, word, err)
	}
	return e, nil
}

package main

import (
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

//go:embed *.yml dashboard.json
var shipped embed.FS

// A query is an expression from the shipped files.
type query struct {
	source, expr string
	mayBeEmpty   bool // an alert that is quiet has no result
}

// grafana fills in what Grafana would.
var grafana = strings.NewReplacer("$instance", ".*", "$__rate_interval", "1m")

var labelValues = regexp.MustCompile(`^label_values\((\w+), (\w+)\)$`)

func dashboardQueries() (queries []query, err error) {
	var dashboard struct {
		Templating struct {
			List []struct{ Name, Type, Query string }
		}
		Panels []struct {
			Type, Title string
			Targets     []struct{ Expr string }
		}
	}
	text, err := shipped.ReadFile("dashboard.json")
	if err := errors.Join(err, json.Unmarshal(text, &dashboard)); err != nil {
		return nil, fmt.Errorf("dashboard.json: %w", err)
	}
	for _, v := range dashboard.Templating.List {
		if v.Type == "query" {
			queries = append(queries, query{source: "variable " + v.Name, expr: labelValues.ReplaceAllString(v.Query, `$1{$2!=""}`)})
		}
	}
	for _, p := range dashboard.Panels {
		if len(p.Targets) == 0 && p.Type != "row" {
			return nil, fmt.Errorf("dashboard.json: the panel %q has no query", p.Title)
		}
		for _, t := range p.Targets {
			queries = append(queries, query{source: "panel " + p.Title, expr: grafana.Replace(t.Expr)})
		}
	}
	return queries, nil
}

type alert struct{ Alert, Expr string }

func readAlerts() (alerts []alert, err error) {
	var rules struct{ Groups []struct{ Rules []alert } }
	text, err := shipped.ReadFile("alerts.yml")
	if err := errors.Join(err, yaml.Unmarshal(text, &rules)); err != nil {
		return nil, fmt.Errorf("alerts.yml: %w", err)
	}
	for _, g := range rules.Groups {
		alerts = append(alerts, g.Rules...)
	}
	return alerts, nil
}

// queries returns the alert's expression, and each selector in it.
func (a alert) queries() []query {
	source := "alert " + a.Alert
	queries := []query{{source: source, expr: a.Expr, mayBeEmpty: true}}
	for _, s := range selectors(a.Expr) {
		queries = append(queries, query{source: source, expr: s})
	}
	return queries
}

var (
	// token matches a list of labels, a range, a number, a call, or else, in its group, a selector or a keyword.
	token    = regexp.MustCompile(`(?:by|without|on|ignoring|group_left|group_right)\s*\([^)]*\)|\[[^\]]*\]|\d[\w.]*|\w+\s*\(|(\w+(?:\{[^}]*\})?)`)
	keywords = strings.Fields("and or unless offset bool sum min max avg count")
)

func selectors(expr string) (found []string) {
	for _, match := range token.FindAllStringSubmatch(expr, -1) {
		if s := match[1]; s != "" && !slices.Contains(keywords, s) && !slices.Contains(found, s) {
			found = append(found, s)
		}
	}
	return found
}

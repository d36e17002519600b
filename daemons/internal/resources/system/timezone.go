package system

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

const (
	zoneDir   = "/usr/share/zoneinfo/"
	localtime = "/etc/localtime"
	adjtime   = "/etc/adjtime"
)

// zone reads the link that timedatectl does, which works without systemd too.
func (h host) zone() (string, error) {
	target, err := os.Readlink(h.at(localtime))
	if errors.Is(err, fs.ErrNotExist) {
		return "UTC", nil
	}
	if _, name, ok := strings.Cut(target, "zoneinfo/"); ok {
		return name, nil
	}
	if text, _ := h.read("/etc/timezone"); text != "" && h.hasRulesOf(strings.TrimSpace(text)) {
		return strings.TrimSpace(text), nil
	}
	return "", module.Failf("Unable to get timezone: %s is not a link into %s", localtime, zoneDir)
}

// rules returns the content of a zone's file, or nothing if there is no such zone.
func (h host) rules(zone string) string {
	if text, _ := h.read(zoneDir + zone); fs.ValidPath(zone) && strings.HasPrefix(text, "TZif") {
		return text
	}
	return ""
}

func (h host) hasRulesOf(zone string) bool {
	current, _ := h.read(localtime)
	return current != "" && current == h.rules(zone)
}

func (h host) isZone(zone string) bool {
	if current, err := h.zone(); err == nil {
		return current == zone
	}
	return h.hasRulesOf(zone)
}

func (h host) setZone(ctx context.Context, env *modules.Env, zone string) error {
	if h.rules(zone) == "" {
		return refusal("Zone does not exist: " + zoneDir + zone)
	}
	if h.booted() { // so that timers and others who listen hear of it
		if _, err := run(ctx, env, "timedatectl", "set-timezone", "--", zone); err != nil {
			env.Log.Warn("Setting the time zone without systemd's help", "error", err)
		}
	}
	temp := h.at("/etc/.brine-" + rand.Text())
	if err := os.Symlink(zoneDir+zone, temp); err != nil {
		return err
	}
	if err := os.Rename(temp, h.at(localtime)); err != nil {
		return errors.Join(err, os.Remove(temp))
	}
	const clock = "/etc/sysconfig/clock"
	switch family := grain(ctx, env, "os_family"); {
	case family == "Debian" || family == "Gentoo":
		return h.edit(ctx, env, "/etc/timezone", func(string) string { return zone + "\n" })
	case family == "RedHat" && exists(h.at(clock)):
		return h.setVariable(ctx, env, clock, "ZONE", `"`+zone+`"`)
	case family == "Suse" && exists(h.at(clock)):
		return h.setVariable(ctx, env, clock, "TIMEZONE", `"`+zone+`"`)
	}
	return nil
}

// hwclock returns the time that the hardware clock is taken to keep: UTC or localtime.
func (h host) hwclock() (string, error) {
	text, err := h.read(adjtime)
	if lines := strings.Split(text, "\n"); len(lines) > 2 && lines[2] == "LOCAL" {
		return "localtime", nil
	}
	return "UTC", err
}

func (h host) setHwclock(ctx context.Context, env *modules.Env, clock string) error {
	word := map[string]string{"utc": "UTC", "localtime": "LOCAL"}[strings.ToLower(clock)]
	if word == "" {
		return module.Invalidf("Only 'UTC' and 'localtime' are allowed")
	}
	if h.booted() {
		_, err := run(ctx, env, "timedatectl", "set-local-rtc", fmt.Sprint(word == "LOCAL"))
		return err
	}
	return h.edit(ctx, env, adjtime, func(text string) string {
		lines := strings.Split(text, "\n")
		if len(lines) < 3 {
			lines = []string{"0.0 0 0", "0"} // no drift is known
		}
		return lines[0] + "\n" + lines[1] + "\n" + word + "\n"
	})
}

func (h host) planZone(_ context.Context, c *state.Call, a struct {
	Name string `salt:"name,required" doc:"The zone, such as Europe/Oslo."`
	UTC  bool   `salt:"utc" default:"true" doc:"Make the hardware clock keep UTC; False leaves it as it is."`
}) (state.Plan, error) {
	clock, err := h.hwclock()
	if err != nil {
		return state.Plan{}, err
	}
	setZone, setUTC := !h.isZone(a.Name), a.UTC && clock != "UTC"
	if !setZone && !setUTC {
		return state.Done(clauses(true, "Timezone "+a.Name+" already set", a.UTC, "UTC already set to "+a.Name))
	}
	comment := clauses(setZone, "Timezone "+a.Name+" needs to be set", setUTC, "UTC needs to be set to True")
	return state.Change(comment, nil, func(ctx context.Context) (state.Result, error) {
		result := state.Result{Comment: clauses(setZone, "Set timezone "+a.Name, setUTC, "Set UTC to True"), Changes: value.NewMap()}
		if setZone {
			if err := h.setZone(ctx, c.Env, a.Name); err != nil {
				return result, module.Failf("Failed to set timezone: %w", err)
			}
			result.Changes.Set("timezone", a.Name)
		}
		if setUTC {
			if err := h.setHwclock(ctx, c.Env, "UTC"); err != nil {
				return result, module.Failf("Failed to set UTC to True: %w", err)
			}
			result.Changes.Set("utc", true)
		}
		return result, nil
	})
}

// clauses joins those of two clauses that hold, of which at least one does.
func clauses(firstHolds bool, first string, secondHolds bool, second string) string {
	switch {
	case !secondHolds:
		return first
	case !firstHolds:
		return second
	}
	return first + ", " + second
}

type zoneArg struct {
	Zone string `salt:"timezone,required" doc:"The zone, such as Europe/Oslo."`
}

func (h host) timezoneModule() module.Module[*modules.Env] {
	// This process keeps the zone that it started with, so date is asked.
	date := func(format string) func(context.Context, *modules.Env, module.None) (string, error) {
		return func(ctx context.Context, env *modules.Env, _ module.None) (string, error) {
			return run(ctx, env, "date", format)
		}
	}
	return module.New("timezone",
		module.Func("get_zone", "Return the system's time zone.", func(context.Context, *modules.Env, module.None) (string, error) { return h.zone() }),
		module.Func("get_zonecode", "Return the zone's abbreviation, such as CET.", date("+%Z")),
		module.Func("get_offset", "Return the zone's offset from UTC, such as +0100.", date("+%z")),
		module.Func("set_zone", "Set the system's time zone.", func(ctx context.Context, env *modules.Env, a zoneArg) (any, error) {
			return orRefusal(true, h.setZone(ctx, env, a.Zone))
		}),
		module.Func("zone_compare", "Say whether the system has a time zone.", func(_ context.Context, _ *modules.Env, a zoneArg) (bool, error) {
			return h.isZone(a.Zone), nil
		}),
		module.Func("get_hwclock", "Return the time that the hardware clock keeps: UTC or localtime.",
			func(context.Context, *modules.Env, module.None) (string, error) { return h.hwclock() }),
		module.Func("set_hwclock", "Set the time that the hardware clock keeps.", func(ctx context.Context, env *modules.Env, a struct {
			Clock string `salt:"clock,required" doc:"UTC or localtime."`
		}) (bool, error) {
			return true, h.setHwclock(ctx, env, a.Clock)
		}),
	)
}

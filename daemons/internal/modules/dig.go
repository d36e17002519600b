package modules

import (
	"context"
	"net"
	"strconv"
	"time"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/framing/value"
)

const lookupTimeout = 15 * time.Second

func digModule() module.Module[*Env] {
	return module.New("dig", lookupFunc("A", "ip4").Alias("a"), lookupFunc("AAAA", "ip6").Alias("aaaa"))
}

func dnsutilModule() module.Module[*Env] {
	return module.New("dnsutil", lookupFunc("A", "ip4"), lookupFunc("AAAA", "ip6"),
		module.Func("serial", "Return a zone's serial number, YYYYMMDDnn, which is kept in a grain.", dnsutilSerial))
}

func lookupFunc(record, network string) module.Function[*Env] {
	return module.Func(record, "Return a name's "+record+" records, or an empty list.", func(ctx context.Context, env *Env, a struct {
		Host       string `salt:"host,required" doc:"The name."`
		Nameserver string `salt:"nameserver" doc:"The server to ask, as HOST or HOST:PORT, in place of the system's."`
	}) (found []string, _ error) {
		limited, cancel := context.WithTimeout(ctx, lookupTimeout)
		defer cancel()
		addrs, err := resolverAt(a.Nameserver).LookupNetIP(limited, network, a.Host)
		if ctx.Err() != nil {
			return nil, stopped(ctx)
		} else if err != nil {
			env.Log.Warn("A name has no address", "error", err)
		}
		for _, addr := range addrs {
			found = append(found, addr.Unmap().String())
		}
		return found, nil
	})
}

// resolverAt returns Go's own resolver, which unlike the C library's stops with its context.
func resolverAt(server string) *net.Resolver {
	r := &net.Resolver{PreferGo: true}
	if server == "" {
		return r
	}
	if _, _, err := net.SplitHostPort(server); err != nil {
		server = net.JoinHostPort(server, "53")
	}
	r.Dial = func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, server)
	}
	return r
}

func dnsutilSerial(ctx context.Context, env *Env, a struct {
	Zone   string `salt:"zone" default:"" doc:"The zone."`
	Update bool   `salt:"update" default:"false" doc:"Count up, and store the new number."`
}) (any, error) {
	key := "dnsserial"
	if a.Zone != "" {
		key += "_" + a.Zone
	}
	today := time.Now().Format("20060102") + "01"
	if !a.Update {
		return env.grainOr(ctx, key, "", today), nil
	}
	return editGrains(ctx, env, true, func() grainEdit {
		next := today
		if stored, err := strconv.Atoi(value.Str(env.grainOr(ctx, key, "", ""))); err == nil && strconv.Itoa(stored) >= today {
			next = strconv.Itoa(stored + 1)
		}
		return grainEdit{store: value.NewMap(key, next), result: next}
	})
}

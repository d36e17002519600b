package config

import (
	"cmp"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"
)

// MinionConnection says how a minion finds its master and keeps trying.
type MinionConnection struct {
	Master                 []string      `salt:"master" default:"salt" doc:"The master, as host or host:port, or a list of several."`
	MasterType             string        `salt:"master_type" default:"str" oneof:"str failover distributed disable" doc:"str serves every master at once, failover one at a time, distributed the same with the first chosen by the minion's id, and disable none."`
	RandomMaster           bool          `salt:"random_master" default:"false" doc:"Try the masters in a random order. With master_failback the first stays first."`
	MasterShuffle          bool          `salt:"master_shuffle" default:"false" doc:"Older name of random_master."`
	MasterAliveInterval    time.Duration `salt:"master_alive_interval" default:"0" doc:"Time between checks that the master answers requests. A lost link is noticed even with 0."`
	MasterFailback         bool          `salt:"master_failback" default:"false" doc:"Under failover, go back to the first master once it will serve the minion."`
	MasterFailbackInterval time.Duration `salt:"master_failback_interval" default:"0" doc:"Time between attempts to go back. 0 means master_alive_interval."`
	RetryDNS               time.Duration `salt:"retry_dns" default:"30" doc:"Time to wait at start-up when the master's name does not resolve. With 0, or under failover, the waits are those of recon_default."`
	RetryDNSCount          int           `salt:"retry_dns_count" min:"0" doc:"Such waits before giving up. Unset or 0 is for ever."`
	MasterPort             int           `salt:"master_port" default:"4506" min:"1" max:"65535" doc:"The master's ret_port, where master names no port."`
	SourceAddress          string        `salt:"source_address" default:"\"\"" doc:"Local address to connect from."`
	MasterTries            int           `salt:"master_tries" default:"-1" min:"-1" doc:"Attempts to reach the master, or rounds of the list, at start-up before giving up. -1 is for ever."`
	AcceptanceWaitTime     time.Duration `salt:"acceptance_wait_time" default:"10" doc:"Time between sign-ins while the key is not accepted."`
	AcceptanceWaitTimeMax  time.Duration `salt:"acceptance_wait_time_max" default:"0" doc:"Time up to which that wait grows. With 0 it does not grow."`
	RejectedRetry          bool          `salt:"rejected_retry" default:"false" doc:"Keep trying after the key is rejected, rather than exit."`
	AuthTimeout            time.Duration `salt:"auth_timeout" default:"5" min:"0.001" doc:"Time to wait for the answer to a sign-in."`
	AuthTries              int           `salt:"auth_tries" default:"7" min:"1" doc:"A daemon with no other master to try waits this many times auth_timeout, without giving up its place in the master's queue."`
	RequestChannelTimeout  time.Duration `salt:"request_channel_timeout" default:"60" min:"0.001" doc:"Time to wait for the answer to a request."`
	RequestChannelTries    int           `salt:"request_channel_tries" default:"3" min:"1" doc:"Attempts at one request."`
	ReconDefault           time.Duration `salt:"recon_default" default:"1000" unit:"ms" doc:"Time before the first attempt to reconnect."`
	ReconMax               time.Duration `salt:"recon_max" default:"10000" unit:"ms" doc:"Longest time between attempts to reconnect."`
	ReconRandomize         bool          `salt:"recon_randomize" default:"true" doc:"Spread those attempts at random."`
	RandomStartupDelay     time.Duration `salt:"random_startup_delay" default:"0" doc:"Longest random wait at start-up."`

	// Masters is Master with ports filled in, and each only once. It is empty only if master is.
	Masters []Endpoint
}

// An Endpoint is a master's host, without brackets, and its request port.
type Endpoint struct {
	Host string
	Port int
}

// String returns host:port.
func (e Endpoint) String() string { return net.JoinHostPort(e.Host, strconv.Itoa(e.Port)) }

func (c *MinionConnection) finish(l *loader) error {
	for _, master := range c.Master {
		e, err := parseEndpoint(master, c.MasterPort)
		if err != nil {
			return l.errorf("master", "%.100q: %w", master, err)
		}
		if !slices.Contains(c.Masters, e) {
			c.Masters = append(c.Masters, e)
		}
	}
	c.RandomMaster = c.RandomMaster || c.MasterShuffle
	if c.MasterFailback && c.FailbackInterval() == 0 {
		l.notice(slog.LevelWarn, "master_failback", "has no effect without master_type: failover, and master_failback_interval or master_alive_interval")
	}
	return nil
}

// Failover reports whether the masters stand in for each other.
func (c *MinionConnection) Failover() bool {
	return c.MasterType == "failover" || c.MasterType == "distributed"
}

// Masterless reports whether the minion is to use no master.
func (c *MinionConnection) Masterless() bool { return c.MasterType == "disable" }

// FailbackInterval returns the time between attempts to go back to the first master, or 0 for none.
func (c *MinionConnection) FailbackInterval() time.Duration {
	if !c.MasterFailback || !c.Failover() {
		return 0
	}
	return cmp.Or(c.MasterFailbackInterval, c.MasterAliveInterval)
}

func parseEndpoint(text string, port int) (Endpoint, error) {
	host := strings.TrimSpace(text)
	if addr := strings.TrimSuffix(strings.TrimPrefix(host, "["), "]"); isIP(addr) {
		return Endpoint{addr, port}, nil
	}
	if name, digits, err := net.SplitHostPort(host); err == nil {
		if port, err = strconv.Atoi(digits); err != nil || port < 1 || port > 65535 {
			return Endpoint{}, errors.New("expected host or host:port, with a port from 1 to 65535")
		}
		host = name
	}
	if !isIP(host) && (host == "" || strings.ContainsAny(host, ":/[],; \t\r\n")) {
		return Endpoint{}, errors.New("expected host or host:port; give several masters as a list")
	}
	return Endpoint{host, port}, nil
}

func isIP(text string) bool {
	_, err := netip.ParseAddr(text)
	return err == nil
}

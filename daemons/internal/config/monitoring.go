package config

// Monitoring says where a daemon serves its metrics, health and profiles.
type Monitoring struct {
	MonitorPort      int    `salt:"monitor_port" default:"0" min:"0" max:"65535" doc:"Port of the daemon's /metrics, /healthz and /readyz, or 0 for none. salt-api has api_monitor_port."`
	MonitorInterface string `salt:"monitor_interface" default:"127.0.0.1" doc:"Address that the monitor port listens on. It has no TLS and no login."`
	MonitorPprof     bool   `salt:"monitor_pprof" default:"false" doc:"Also serve Go's profiles on the monitor port, under /debug/pprof/."`
}

func (m *Monitoring) finish(l *loader) error {
	if m.MonitorInterface == "" {
		return l.errorf("monitor_interface", "must name an address; 0.0.0.0 is every interface")
	}
	return nil
}

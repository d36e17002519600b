package fleet

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// TargetsVariable names a folder in which monitored fleets list their daemons
// for Prometheus's file_sd, each from its first start until Close.
const TargetsVariable = "BRINE_TARGETS"

type monitoring struct{ scenario string }

// Monitor gives every Brine daemon that is started from now on a monitor port
// with profiles, which it keeps across restarts.
func (f *Fleet) Monitor() { f.MonitorAs(filepath.Base(f.Root)) }

// MonitorAs is Monitor, with a name for the scenario label of the fleet's targets.
func (f *Fleet) MonitorAs(scenario string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.monitoring = &monitoring{scenario}
}

// MonitorAddr returns the address of the daemon's monitor port, or "" if it has none.
func (d *Daemon) MonitorAddr() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.monitorPort == 0 || d.impl.IsPython() {
		return ""
	}
	return Addr(d.monitorPort)
}

// prepareMonitor gives the daemon its port, if it is due one and has none.
func (d *Daemon) prepareMonitor() error {
	d.fleet.mu.Lock()
	monitoring := d.fleet.monitoring
	d.fleet.mu.Unlock()
	if monitoring == nil || d.Impl().IsPython() || d.MonitorAddr() != "" {
		return nil
	}
	port, err := d.fleet.Port()
	if err != nil {
		return err
	}
	setting := "monitor_port"
	if d.role == "api" {
		setting = "api_monitor_port"
	}
	if err := cmp.Or(d.shares, d).Configure(Config{setting: port, "monitor_pprof": true}); err != nil {
		return err
	}
	d.mu.Lock()
	d.monitorPort = port
	d.mu.Unlock()
	return d.listTarget(monitoring.scenario, port)
}

func (d *Daemon) listTarget(scenario string, port int) error {
	dir := os.Getenv(TargetsVariable)
	if dir == "" {
		return nil
	}
	instance := d.name
	if d.role != "minion" {
		instance = fmt.Sprintf("%s:%d", d.role, port)
	}
	text, err := json.Marshal([]Config{{
		"targets": []string{Addr(port)},
		"labels":  Config{"scenario": scenario, "role": d.role, "instance": instance},
	}})
	if err != nil {
		return err
	}
	// Prometheus reads a file as soon as it has the name.
	path := filepath.Join(dir, fmt.Sprintf("%d.json", port))
	if err := errors.Join(WriteFile(path+".new", string(text)), os.Rename(path+".new", path)); err != nil {
		return fmt.Errorf("listing %s in %s: %w", d, TargetsVariable, err)
	}
	return d.fleet.own(targetFile(path))
}

type targetFile string

func (t targetFile) Close() error { return os.RemoveAll(string(t)) }

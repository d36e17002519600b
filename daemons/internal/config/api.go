package config

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/brine/brine/framing/value"
)

// MasterAPI holds the settings in the master's file that only salt-api reads.
type MasterAPI struct {
	RESTCherryPy        any           `salt:"rest_cherrypy" doc:"The settings of salt-api, in a table of their own below."`
	NetapiEnableClients []string      `salt:"netapi_enable_clients" default:"[]" doc:"Clients that the API offers: local, local_async, local_batch, local_subset, runner, runner_async, wheel and wheel_async."`
	RESTTimeout         time.Duration `salt:"rest_timeout" default:"300" min:"0.001" doc:"Time for which the API waits for a runner."`
	EventsInsecureAuth  bool          `salt:"events_insecure_auth" default:"false" doc:"Let any token read the API's event streams, not only one that is granted @events."`
	APILogFile          string        `salt:"api_logfile" default:"/var/log/salt/api" path:"root" doc:"The log_file of salt-api."`
	APIPidFile          string        `salt:"api_pidfile" default:"/var/run/salt-api.pid" path:"root" doc:"The pidfile of salt-api."`
	APIMonitorPort      int           `salt:"api_monitor_port" default:"0" min:"0" max:"65535" doc:"The monitor_port of salt-api."`
}

// REST holds the settings under rest_cherrypy.
type REST struct {
	Port       int    `salt:"port" min:"1" max:"65535" doc:"Port to listen on. It must be set."`
	Host       string `salt:"host" default:"0.0.0.0" doc:"Address to listen on."`
	DisableSSL bool   `salt:"disable_ssl" default:"false" doc:"Serve plain HTTP, in which passwords and tokens can be read on the way."`
	SSLCrt     string `salt:"ssl_crt" doc:"PEM file of the certificate."`
	SSLKey     string `salt:"ssl_key" doc:"PEM file of its key."`
	SSLChain   string `salt:"ssl_chain" doc:"PEM file of intermediate certificates."`

	RootPrefix         string `salt:"root_prefix" default:"/" doc:"Path under which every route lies."`
	WebhookURL         string `salt:"webhook_url" default:"/hook" doc:"Path of the route that turns posts into events."`
	WebhookDisableAuth bool   `salt:"webhook_disable_auth" default:"false" doc:"Let anybody post there."`
	StatsDisableAuth   bool   `salt:"stats_disable_auth" default:"false" doc:"Let anybody read /stats."`
	EnableSessions     bool   `salt:"enable_sessions" default:"true" doc:"Offer /login, /logout, /minions and /jobs."`
	App                string `salt:"app" doc:"HTML file to serve at app_path, and to a browser at any route."`
	AppPath            string `salt:"app_path" default:"/app" doc:"Path of the app."`
	Static             string `salt:"static" doc:"Folder to serve at static_path. Links that lead out of it are not followed."`
	StaticPath         string `salt:"static_path" default:"/static" doc:"Path of the static files."`
	Favicon            string `salt:"favicon" doc:"File to serve at /favicon.ico."`
	LogAccessFile      string `salt:"log_access_file" doc:"File that gets a line for each request."`

	CORSOrigin    []string   `salt:"cors_origin" default:"[]" doc:"Web origins whose pages may use the session cookie."`
	AuthorizedIPs []string   `salt:"authorized_ips" default:"[]" doc:"If set, the only addresses that are served."`
	APIACL        *value.Map `salt:"api_acl" default:"{}" doc:"Under users, for each name or *, the addresses or * from which that user may give a password."`

	MaxRequestBodySize int           `salt:"max_request_body_size" default:"1048576" min:"1" doc:"Bytes in one body. Past it: 413."`
	MaxHeldBodySize    int           `salt:"max_held_body_size" default:"33554432" min:"1" doc:"Bytes in the bodies of all requests at work, and at least one body. Past it: 503."`
	MaxConnections     int           `salt:"max_connections" default:"4096" min:"1" doc:"Open connections. Past it the one idle for longest is closed or, if none is idle, the new one gets 503."`
	MaxConcurrentJobs  int           `salt:"max_concurrent_jobs" default:"512" min:"1" doc:"Requests at work with a session, and as many again without one. Past it: 503."`
	MaxStreams         int           `salt:"max_streams" default:"1024" min:"1" doc:"Readers of /events and /ws. Past it: 503."`
	HeaderTimeout      time.Duration `salt:"header_timeout" default:"10" min:"0.001" doc:"Time to send a request's headers. Past it: 408."`
	IdleTimeout        time.Duration `salt:"idle_timeout" default:"60" min:"0.001" doc:"Time for which a connection may wait between requests."`
}

// pythonOnlyREST lists the settings under rest_cherrypy that only tune Python's server.
var pythonOnlyREST = []string{"collect_stats", "debug", "expire_responses", "queue_size", "socket_queue_size", "thread_pool"}

// API is the configuration of salt-api: the master's, with its own log and pid file.
type API struct {
	*Master
	REST REST
}

// LoadAPI is LoadMaster for salt-api. It alone looks into rest_cherrypy, so
// that a mistake there does not stop the master.
func LoadAPI(dir string, overrides *value.Map) (*API, error) {
	m, err := LoadMaster(dir, overrides)
	if err != nil {
		return nil, err
	}
	if !overrides.Has("log_file") {
		m.LogFile = m.APILogFile
	}
	if !overrides.Has("pidfile") {
		m.PidFile = m.APIPidFile
	}
	api := &API{Master: m}
	if err := api.decodeREST(); err != nil {
		return nil, fmt.Errorf("rest_cherrypy: %w", err)
	}
	return api, nil
}

func (a *API) decodeREST() error {
	given, err := toMap(a.RESTCherryPy)
	if err != nil {
		return err
	}
	rest := given.Copy()
	var errs []error
	for f := range fieldsOf(sectionsOf(&a.REST)) {
		v, _ := rest.Delete(f.name)
		if err = nil; v == nil {
			v, err = literal(f.tag.Get("default"))
		}
		if err == nil {
			_, err = f.decode(v)
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", f.name, err))
		}
	}
	for key := range rest.All() {
		notice := Notice{Level: slog.LevelWarn, Setting: "rest_cherrypy:" + value.Str(key), Message: "is not implemented, and has no effect"}
		if slices.Contains(pythonOnlyREST, value.Str(key)) {
			notice.Level, notice.Message = slog.LevelInfo, "only tunes Python Salt, and has no effect"
		}
		a.Notices = append(a.Notices, notice)
	}
	switch r := a.REST; {
	case errs != nil:
		return errors.Join(errs...)
	case r.Port == 0:
		return errors.New("port must be set")
	case !r.DisableSSL && (r.SSLCrt == "" || r.SSLKey == ""):
		return errors.New("ssl_crt and ssl_key must be set, unless disable_ssl is True")
	}
	return nil
}

package config

import "time"

// Network holds what both ends of a connection must agree on, and how it is kept.
type Network struct {
	Transport         string        `salt:"transport" default:"zeromq" oneof:"zeromq tcp" doc:"Protocol between master and minions."`
	SSL               any           `salt:"ssl" doc:"TLS for the tcp transport: certfile, keyfile, ca_certs, verify_locations, cert_reqs and ssl_version."`
	IPv6              bool          `salt:"ipv6" doc:"Let a master whose interface is 0.0.0.0 listen on IPv6 too. A minion always tries every address of its master."`
	PublishPort       int           `salt:"publish_port" default:"4505" min:"0" max:"65535" doc:"Port on which the master publishes jobs."`
	ZMQFiltering      bool          `salt:"zmq_filtering" default:"false" doc:"Send a job only to the minions it targets. Set it alike on master and minions."`
	SignPubMessages   bool          `salt:"sign_pub_messages" default:"true" minion:"false" doc:"The master signs the jobs it publishes; a minion checks the signature."`
	HashType          string        `salt:"hash_type" default:"sha256" oneof:"md5 sha1 sha224 sha256 sha384 sha512" doc:"Hash for files and key fingerprints."`
	KeySize           int           `salt:"keysize" default:"2048" min:"2048" max:"16384" doc:"Bits in a newly made RSA key."`
	OpenMode          bool          `salt:"open_mode" default:"false" doc:"Take any key from the other side. This turns authentication off."`
	MasterSignKeyName string        `salt:"master_sign_key_name" default:"master_sign" doc:"Name, without its ending, of the key that signs the master's public key."`
	TCPKeepaliveIdle  time.Duration `salt:"tcp_keepalive_idle" default:"20" min:"-1" doc:"Idle time before the first keepalive probe. -1 means 20 seconds."`
	TCPKeepaliveCnt   int           `salt:"tcp_keepalive_cnt" default:"-1" min:"-1" doc:"Lost probes that end a connection. -1 means 3."`
	TCPKeepaliveIntvl time.Duration `salt:"tcp_keepalive_intvl" default:"-1" min:"-1" doc:"Time between probes. -1 means 10 seconds."`

	tls *tlsOptions // nil without TLS
}

func (n *Network) finish(l *loader) (err error) {
	if n.tls, err = readTLSOptions(l, n.SSL, n.Transport); err != nil {
		return l.errorf("ssl", "%w", err)
	}
	return nil
}

package config

import (
	"os"
	"path/filepath"
	"time"
)

// MasterKeys says which minions the master lets in, and how messages are signed.
type MasterKeys struct {
	AutoAccept                bool          `salt:"auto_accept" default:"false" doc:"Accept every new minion key."`
	AutosignFile              string        `salt:"autosign_file" path:"root" doc:"File of ids and patterns whose keys are accepted."`
	AutorejectFile            string        `salt:"autoreject_file" path:"root" doc:"File of ids and patterns whose keys are rejected. It wins over acceptance."`
	AutosignTimeout           time.Duration `salt:"autosign_timeout" default:"120" unit:"m" doc:"Time for which a file in minions_autosign counts. 0 is for ever."`
	AutosignGrainsDir         string        `salt:"autosign_grains_dir" path:"root" doc:"Folder with a file for each grain, listing the values whose minions are accepted."`
	MaxMinions                int           `salt:"max_minions" default:"0" min:"0" doc:"Minions that may be connected at once. 0 is no limit."`
	MaxPendingKeys            int           `salt:"max_pending_keys" default:"50000" min:"1" doc:"Pending and rejected keys past which new ids are turned away."`
	AllowMinionKeyRevoke      bool          `salt:"allow_minion_key_revoke" default:"true" doc:"Let a minion delete its own key."`
	MinimumAuthVersion        int           `salt:"minimum_auth_version" default:"3" min:"0" doc:"Oldest protocol version that a minion may use."`
	AuthEvents                bool          `salt:"auth_events" default:"true" doc:"Fire salt/auth for each sign-in."`
	PublishSession            time.Duration `salt:"publish_session" default:"86400" doc:"Time after which a minion's session key is replaced. 0 is never."`
	RotateAESKey              bool          `salt:"rotate_aes_key" default:"true" doc:"Replace the shared key when a minion's key is deleted or rejected."`
	PingOnRotate              bool          `salt:"ping_on_rotate" default:"false" doc:"Ping all minions once the shared key is replaced, so that they fetch it."`
	RequestServerTTL          time.Duration `salt:"request_server_ttl" default:"0" doc:"Age past which a request is refused. 0 is no limit."`
	PublishSigningAlgorithm   string        `salt:"publish_signing_algorithm" default:"PKCS1v15-SHA1" oneof:"PKCS1v15-SHA1 PKCS1v15-SHA224" doc:"How published jobs are signed."`
	RequireMinionSignMessages bool          `salt:"require_minion_sign_messages" default:"false" doc:"Drop returns that are not signed."`
	DropMessagesSignatureFail bool          `salt:"drop_messages_signature_fail" default:"false" doc:"Drop returns whose signature is wrong."`
	MasterSignPubkey          bool          `salt:"master_sign_pubkey" default:"false" doc:"Send minions a signature of the master's public key."`
	MasterPubkeySignature     string        `salt:"master_pubkey_signature" doc:"File in pki_dir that holds that signature, made beforehand. The default is ID_pubkey_signature, as in Salt 3008, or master_pubkey_signature, as in 3006, if only that exists."`
	MasterUsePubkeySignature  bool          `salt:"master_use_pubkey_signature" default:"false" doc:"Send the signature from that file, so that the signing key can be kept elsewhere."`
}

func (k *MasterKeys) finish(l *loader) error {
	if k.MasterPubkeySignature != "" {
		return nil
	}
	exists := func(name string) bool {
		_, err := os.Stat(filepath.Join(l.common.PKIDir, name))
		return err == nil
	}
	const older = "master_pubkey_signature"
	k.MasterPubkeySignature = l.common.ID + "_pubkey_signature"
	if !exists(k.MasterPubkeySignature) && exists(older) {
		k.MasterPubkeySignature = older
	}
	return nil
}

package config

// MinionKeys says how a minion and its master prove who they are.
type MinionKeys struct {
	MasterFinger           string   `salt:"master_finger" default:"\"\"" doc:"Fingerprint that the master's key must have."`
	VerifyMasterPubkeySign bool     `salt:"verify_master_pubkey_sign" default:"false" doc:"Take a new master key only with a good signature."`
	AlwaysVerifySignature  bool     `salt:"always_verify_signature" default:"false" doc:"Check that signature at every sign-in."`
	MinionSignMessages     bool     `salt:"minion_sign_messages" default:"false" doc:"Sign what is sent to the master."`
	EncryptionAlgorithm    string   `salt:"encryption_algorithm" default:"OAEP-SHA1" oneof:"OAEP-SHA1 OAEP-SHA224" doc:"How keys are encrypted at sign-in."`
	SigningAlgorithm       string   `salt:"signing_algorithm" default:"PKCS1v15-SHA1" oneof:"PKCS1v15-SHA1 PKCS1v15-SHA224" doc:"How messages are signed."`
	AutosignGrains         []string `salt:"autosign_grains" doc:"Grains sent at sign-in, for the master's autosign_grains_dir."`
}

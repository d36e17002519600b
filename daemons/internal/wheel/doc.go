// Package wheel is the administration of a master: its minions' keys, who is
// connected, and its settings. [Table] offers these as Salt's wheel functions,
// and salt-key uses [Keys] directly.
package wheel

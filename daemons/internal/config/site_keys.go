package config

// IsSaltSetting reports whether Salt defines a setting, as opposed to a key that
// a site has made up for its own templates and modules.
func IsSaltSetting(name string) bool {
	_, ok := saltSettings()[name]
	return ok
}

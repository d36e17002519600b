package event

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"fmt"
	"hash"
	"path/filepath"
	"syscall"
)

// MasterPaths returns the paths of the master's two sockets.
func MasterPaths(sockDir string) (pub, pull string) {
	return paths(sockDir, "master_event")
}

// MinionPaths returns the paths of a minion's two sockets. hashType is Salt's
// hash_type setting.
func MinionPaths(sockDir, id, hashType string) (pub, pull string, err error) {
	newHash, ok := map[string]func() hash.Hash{
		"md5": md5.New, "sha1": sha1.New, "sha224": sha256.New224,
		"sha256": sha256.New, "sha384": sha512.New384, "sha512": sha512.New,
	}[hashType]
	if !ok {
		return "", "", fmt.Errorf("hash_type %q is not one of md5, sha1, sha224, sha256, sha384 and sha512", hashType)
	}
	h := newHash()
	h.Write([]byte(id))
	pub, pull = paths(sockDir, "minion_event_"+hex.EncodeToString(h.Sum(nil))[:10])
	return pub, pull, nil
}

func paths(sockDir, stem string) (pub, pull string) {
	return filepath.Join(sockDir, stem+"_pub.ipc"), filepath.Join(sockDir, stem+"_pull.ipc")
}

// checkPath explains what the kernel would only call an invalid argument.
func checkPath(path string) error {
	if limit := len(syscall.RawSockaddrUnix{}.Path) - 1; len(path) > limit {
		return fmt.Errorf("socket path %s is too long (%d bytes, and the limit is %d): set a shorter sock_dir",
			path, len(path), limit)
	}
	return nil
}

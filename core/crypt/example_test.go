package crypt_test

import (
	"fmt"
	"log"

	"github.com/brine/brine/core/crypt"
)

// A master hands a minion a secret under the minion's key, and then seals messages with it.
func Example() {
	minionKey, err := crypt.GenerateKey(2048)
	if err != nil {
		log.Fatal(err)
	}
	secret := crypt.NewSecret()
	wrapped, err := minionKey.Public().Encrypt(crypt.OAEPSHA1, secret.Text())
	if err != nil {
		log.Fatal(err)
	}
	sealed := secret.Seal([]byte("test.ping"))

	text, err := minionKey.Decrypt(crypt.OAEPSHA1, wrapped)
	if err != nil {
		log.Fatal(err)
	}
	shared, err := crypt.ParseSecret(text)
	if err != nil {
		log.Fatal(err)
	}
	message, err := shared.Open(sealed)
	fmt.Printf("%s %v\n", message, err)

	sealed[0] ^= 1
	_, err = shared.Open(sealed)
	fmt.Println(err)
	// Output:
	// test.ping <nil>
	// message authentication failed
}

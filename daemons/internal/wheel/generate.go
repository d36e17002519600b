package wheel

import "fmt"

// The sizes that a new key may have.
const (
	MinKeyBits = 2048
	maxKeyBits = 16384
)

// CheckKeyBits refuses a size of key that is unsafe, or that peers cannot use.
func CheckKeyBits(bits int) error {
	if bits < MinKeyBits {
		return fmt.Errorf("the minimum value for keysize is %d", MinKeyBits)
	}
	if bits > maxKeyBits {
		return fmt.Errorf("the maximum value for keysize is %d", maxKeyBits)
	}
	return nil
}

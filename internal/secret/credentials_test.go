package secret

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestKeysAreToldFromOtherWords(t *testing.T) {
	for _, key := range []string{"sk-made-up_0a1b2c3d4e5f", "ya29.a0b1c2d3e4f5g6h7i8", "00000000-1111-2222-3333-444444444444", "a0b1c2d3e4f5g6h7i8/j+k"} {
		assert.Equal(t, []string{key}, KeysIn(`+ curl -H 'Authorization: Bearer `+key+`' failed`))
		assert.Equal(t, []string{key}, KeysIn(`{"key":"`+key+`"}`))
	}
	assert.Empty(t, KeysIn("2026/01/02 no /home/pat/.config/op/v2/config for us-central1-aiplatform.example.com: application_default_credentials"))
}

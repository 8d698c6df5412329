package schema

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// portable is the result of Clean, whatever its error.
func portable(schema []byte) json.RawMessage {
	cleaned, _ := Clean(schema)
	return cleaned
}

func TestPropertiesAreMadePortable(t *testing.T) {
	const around = `{"$schema":"x","type":"object","properties":{"p":%s},"$defs":{"id":{"type":"string"},` +
		`"tree":{"type":"object","properties":{"child":{"$ref":"#/$defs/tree"}}}}}`
	for property, want := range map[string]string{
		`{"$ref":"#/$defs/id","description":"d"}`:  `{"description":"d","type":"string"}`,
		`{"$ref":"#/$defs/tree"}`:                  `{"type":"object","properties":{"child":{}}}`,
		`{"$ref":"#/$defs/missing"}`:               `{}`,
		`{"$ref":"other.json"}`:                    `{}`,
		`{"type":["null","string"]}`:               `{"anyOf":[{"type":"null"},{"type":"string"}]}`,
		`{"type":["array"],"items":{"const":1}}`:   `{"anyOf":[{"type":"array","items":{"enum":[1]}}]}`,
		`{"type":"array"}`:                         `{"type":"array","items":{}}`,
		`{"items":[{"type":"string"}]}`:            `{"items":{}}`,
		`true`:                                     `{}`,
		`{"required":true,"description":null}`:     `{}`,
		`{"minimum":1,"exclusiveMinimum":true}`:    `{"minimum":1}`,
		`{"pattern":"^(?!x).*$"}`:                  `{}`,
		`{"pattern":"^a+$"}`:                       `{"pattern":"^a+$"}`,
		`{"additionalProperties":{"$id":"x"}}`:     `{"additionalProperties":{}}`,
		`{"properties":{"$ref":{},"const":{}}}`:    `{"properties":{"$ref":{},"const":{}}}`,
		`{"properties":{"a":{}},"required":["b"]}`: `{"properties":{"a":{}}}`,
	} {
		got := portable(fmt.Appendf(nil, around, property))
		assert.JSONEq(t, `{"type":"object","properties":{"p":`+want+`}}`, string(got), property)
	}
}

func TestTheTopIsAlwaysAPlainObject(t *testing.T) {
	for _, schema := range []string{``, `null`, `[`, `{"type":"string"}`} {
		assert.JSONEq(t, `{"type":"object","properties":{}}`, string(portable([]byte(schema))), schema)
	}
	pooled := portable([]byte(`{"oneOf":[{"properties":{"a":{}}},{"properties":{"b":{}}}]}`))
	assert.JSONEq(t, `{"type":"object","properties":{"a":{},"b":{}}}`, string(pooled))
}

func TestReferencesAndAlternativesAtTheTopArePooled(t *testing.T) {
	for schema, want := range map[string]string{
		`null`: `"properties":{}`,
		`{"$schema":"x","type":["object","null"],"properties":null,"required":true}`:                                     `"properties":{}`,
		`{"properties":{"a":true,"b":false},"required":["a","a","gone"]}`:                                                `"properties":{"a":{}},"required":["a"]`,
		`{"$ref":"#/$defs/A","$defs":{"A":{"properties":{"a":{}},"required":["a"]}}}`:                                    `"properties":{"a":{}},"required":["a"]`,
		`{"allOf":[{"properties":{"a":{}}},{"required":["a"]}]}`:                                                         `"properties":{"a":{}},"required":["a"]`,
		`{"oneOf":[{"properties":{"k":{"const":1}},"required":["k"]},{"properties":{"k":{"const":2}}},{"type":"null"}]}`: `"properties":{"k":{"anyOf":[{"enum":[1]},{"enum":[2]}]}}`,
	} {
		got, err := Clean([]byte(schema))
		require.NoError(t, err, schema)
		assert.JSONEq(t, `{"type":"object",`+want+`}`, string(got), schema)
	}
}

func TestASchemaThatDescribesNoInputIsReported(t *testing.T) {
	for schema, want := range map[string]string{
		`[]`:                            "not a JSON object",
		`{"type":"string"}`:             "input is not an object",
		`{"properties":{"a":"string"}}`: `parameter "a"`,
		`{"$ref":"#/$defs/gone"}`:       "doesn't hold",
		`{"$ref":"#/$defs/A","$defs":{"A":{"$ref":"#/$defs/A"}}}`:  "refers to itself",
		`{"anyOf":[` + strings.Repeat("{},", maxBranches) + `{}]}`: "alternatives",
	} {
		_, err := Clean([]byte(schema))
		assert.ErrorContains(t, err, want)
	}
}

func TestAPortableSchemaIsKeptByteForByte(t *testing.T) {
	const schema = `{"type":"object","properties":{"z":{"type":"string"},"a":{"enum":["x"]}},"required":["z"],"additionalProperties":false}`
	assert.Equal(t, []byte(schema), []byte(portable([]byte(schema))))
}

func TestPunctuationInsideAStringSplitsNothing(t *testing.T) {
	const properties = `{"a,\":{":{"description":"}], \\","enum":["[:",[1,{}]]}}`
	cleaned := portable([]byte(` { "properties" : ` + properties + ` , "required" : [ "\u0061,\":{" , "b" ] } `))
	assert.JSONEq(t, `{"type":"object","properties":`+properties+`,"required":["a,\":{"]}`, string(cleaned))
}

func TestReferencesCannotMultiplyWithoutBound(t *testing.T) {
	schema := `{"$ref":"#/d0"`
	for i := range 40 {
		schema += fmt.Sprintf(`,"d%d":{"properties":{"a":{"$ref":"#/d%d"},"b":{"$ref":"#/d%[2]d"}}}`, i, i+1)
	}
	assert.Less(t, len(portable([]byte(schema+"}"))), 20_000)
}

func FuzzClean(f *testing.F) {
	f.Add([]byte(`{"properties":{"a":{"$ref":"#/properties/a","type":["array",1]}},"anyOf":[true],"required":["a"]}`))
	f.Add([]byte(`{"allOf":[{"$ref":"#/definitions/A"}],"anyOf":[{"properties":{"a":true}}],"definitions":{"A":{"required":["a"]}}}`))
	f.Fuzz(func(t *testing.T, schema []byte) {
		var top map[string]json.RawMessage
		require.NoError(t, json.Unmarshal(portable(schema), &top))
		require.Equal(t, "object", text(top["type"]))
		require.Contains(t, top, "properties")
		for _, name := range elements(top["required"]) {
			require.NotNil(t, parse(top["properties"]).get(text(name)))
		}
	})
}

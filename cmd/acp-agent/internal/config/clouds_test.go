package config_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/config"
)

func TestTheCloudsPresetsAndCommandsForKeys(t *testing.T) {
	const bedrock, gcloud = "https://bedrock-runtime.eu-west-1.amazonaws.com/anthropic", "gcloud auth print-access-token"
	const project = "/v1/projects/p/locations/"
	for name, c := range map[string]struct{ file, line, want string }{
		"Bedrock by its variables":      {"", "AWS_BEARER_TOKEN_BEDROCK=b AWS_REGION=eu-west-1", "bedrock anthropic " + bedrock + " b"},
		"Bedrock by its host":           {"", "AWS_BEARER_TOKEN_BEDROCK=b AWS_REGION=us-east-1 --provider bedrock --base-url " + strings.TrimSuffix(bedrock, "/anthropic"), "bedrock anthropic " + bedrock + " b"},
		"a region that is no name":      {"", "AWS_REGION=other.test/ --provider bedrock", "bedrock anthropic  "},
		"Vertex, globally":              {"", "GOOGLE_CLOUD_PROJECT=p --provider vertex", "vertex gemini https://aiplatform.googleapis.com" + project + "global " + gcloud},
		"Vertex in a region":            {"", "GOOGLE_CLOUD_PROJECT=p CLOUD_ML_REGION=us-east5 --provider vertex", "vertex gemini https://us-east5-aiplatform.googleapis.com" + project + "us-east5 " + gcloud},
		"Vertex in several":             {"", "GOOGLE_CLOUD_PROJECT=p GOOGLE_CLOUD_LOCATION=eu --provider vertex", "vertex gemini https://aiplatform.eu.rep.googleapis.com" + project + "eu " + gcloud},
		"gcloud only for Google":        {"", "GOOGLE_CLOUD_PROJECT=p --provider vertex --base-url http://h", "vertex gemini http://h" + project + "global "},
		"a project picks nothing":       {"", "GOOGLE_CLOUD_PROJECT=p", "   "},
		"a gateway of the same name":    {"[providers.bedrock]\nbase_url='http://h/v1'", "AWS_BEARER_TOKEN_BEDROCK=b", "bedrock chat http://h/v1 "},
		"a table for the preset":        {"[providers.bedrock]\nbase_url='" + bedrock + "'\napi_key='f'", "", "bedrock anthropic " + bedrock + " f"},
		"a token yields to a key":       {"", "ANTHROPIC_AUTH_TOKEN=t GROQ_API_KEY=g", "groq chat https://api.groq.com/openai/v1 g"},
		"a command in a table":          {"[providers.openai]\napi_key_command='pass o'", "", "openai responses https://api.openai.com/v1 pass o"},
		"a command beats a lower key":   {"provider='openai'\napi_key='f'", "--api-key-command c", "openai responses https://api.openai.com/v1 c"},
		"a command is for its provider": {"provider='anthropic'\napi_key_command='c'", "--provider openai", "openai responses https://api.openai.com/v1 "},
		"a command is for its address":  {"base_url='http://a/v1'\napi_key_command='c'", "--base-url http://b/v1", "openai-compatible chat http://b/v1 "},
		"a command for nobody":          {"api_key_command='c'", "OPENAI_API_KEY=o", "   "},
	} {
		e, _, _ := load(t, c.file, c.line).Main()
		assert.Equal(t, c.want, strings.Join([]string{e.Name, string(e.Format), e.BaseURL, e.Key + e.KeyCommand()}, " "), name)
	}
}

func TestACloudWithoutAnAddressNamesItsVariable(t *testing.T) {
	for provider, want := range map[string]string{"bedrock": "AWS_REGION", "vertex": "GOOGLE_CLOUD_PROJECT"} {
		_, _, err := load(t, "", "--provider "+provider).Main()
		assert.ErrorContains(t, err, want)
	}
}

func TestAnthropicsTokenIsABearerAndASecret(t *testing.T) {
	for line, bearer := range map[string]bool{"": true, "ANTHROPIC_API_KEY=a": false} {
		s := load(t, "", "ANTHROPIC_AUTH_TOKEN="+canary+" "+line)
		endpoint, name, err := s.Main()
		require.NoError(t, err)
		assert.Equal(t, bearer, s.ModelConfig(endpoint, name).BearerKey)
		assert.Contains(t, s.Secrets, canary)
	}
}

func TestSetupLeavesACommandWithItsProvider(t *testing.T) {
	h := newHome(t, "provider='anthropic'\napi_key_command='pass a'\n")
	require.NoError(t, config.Save(h.file(), config.Choice{Provider: "ollama", Model: "m"}))
	s, err := h.load("")
	require.NoError(t, err)
	for provider, want := range map[string]string{"anthropic": "pass a", "ollama": ""} {
		endpoint, _ := s.Endpoint(provider)
		assert.Equal(t, want, endpoint.KeyCommand())
	}
}

version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - forbidigo
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  settings:
    depguard:
      # Imports run in one line: cmd → acp → session → turn → history.
      # Providers, tool families and databases plug in from the side, and only cmd imports them.
      rules:
        history:
          files: ["**/history/**", "!$test"]
          deny:
            - { pkg: github.com/acpagent/acp-agent/turn, desc: history is the lowest layer }
            - { pkg: github.com/acpagent/acp-agent/session, desc: history is the lowest layer }
            - { pkg: github.com/acpagent/acp-agent/acp, desc: history is the lowest layer }
        turn:
          files: ["**/turn/**", "!$test"]
          deny:
            - { pkg: github.com/acpagent/acp-agent/session, desc: turn is below session }
            - { pkg: github.com/acpagent/acp-agent/acp, desc: turn is below acp }
        session:
          files: ["**/session/**", "!$test"]
          deny:
            - { pkg: github.com/acpagent/acp-agent/acp, desc: session is below acp }
        core:
          files: ["**/acp/*.go", "**/session/*.go", "**/turn/*.go", "**/history/*.go", "!$test"]
          deny:
            - { pkg: github.com/acpagent/acp-agent/turn/model, desc: the core links no provider }
            - { pkg: github.com/acpagent/acp-agent/turn/tool, desc: the core links no tool }
            - { pkg: github.com/acpagent/acp-agent/history/sqlite, desc: the core links no database }
            - { pkg: github.com/acpagent/acp-agent/history/postgres, desc: the core links no database }
        client: # It links no agent code.
          files: ["**/acp/client/**", "**/acp/internal/**", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/sourcegraph/jsonrpc2
            - github.com/acpagent/acp-agent/acp/internal
            - github.com/acpagent/acp-agent/internal/clip
            - github.com/acpagent/acp-agent/internal/jsonshape
            - github.com/acpagent/acp-agent/internal/stack
        transport:
          files: ["**/acp/*.go", "**/acp/client/**", "**/acptest/**"]
          deny:
            - { pkg: github.com/sourcegraph/jsonrpc2, desc: the one transport is acp/internal/rpc }
        json-rpc:
          # Diagnostics speak the Language Server Protocol, which is JSON-RPC too.
          files: ["**/session/**", "**/turn/**", "**/history/**", "!**/turn/tool/diagnostics/**"]
          deny:
            - { pkg: github.com/sourcegraph/jsonrpc2, desc: only acp knows JSON-RPC }
        binary:
          files: ["$all", "!$test", "!**/acptest/**", "!**/storetest/**", "!**/internal/*test/**", "!**/scripts/bench/**"]
          deny:
            - { pkg: testing$, desc: the binary never links testing }
            - { pkg: github.com/acpagent/acp-agent/acptest, desc: the binary never links testing }
    forbidigo:
      forbid:
        - pattern: ^(fmt\.Print.*|print|println|os\.Stdout)$
          msg: only the protocol writer touches stdout
    misspell:
      ignore-rules: [cancelled, cancelling]
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
    rules:
      - path: (_test\.go|cmd/[^/]+/main\.go|scripts/bench/main\.go)$
        linters: [forbidigo]

formatters:
  enable: [gofmt, goimports]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - intrange
    - misspell
    - nilerr
    - noctx
    - revive
    - unconvert
    - unparam
    - usetesting
  settings:
    depguard: # the layers of docs/architecture.md
      rules:
        # The vocabulary knows no store, plugin or plan.
        vocabulary:
          list-mode: lax
          files:
            - "!$test"
            - "${base-path}/internal/**"
            - "${base-path}/value/**"
            - "${base-path}/vectors/**"
            - "${base-path}/rules/{spec,resource,schema,expression,frame}/**"
            - "${base-path}/train/{watchlog,model,boost,examples,internal}/**"
            - "${base-path}/models/*.go"
            - "${base-path}/models/{trees,modelfile}/**"
          deny:
            - {pkg: github.com/recod/recod/, desc: it is in a higher layer}
          allow:
            - github.com/recod/recod/internal/
            - github.com/recod/recod/value$
            - github.com/recod/recod/rules/spec$
            - github.com/recod/recod/rules/resource$
            - github.com/recod/recod/train/watchlog$
            - github.com/recod/recod/train/model$
            - github.com/recod/recod/train/boost$
            - github.com/recod/recod/train/internal/numbering$
            - github.com/recod/recod/models$
            - github.com/recod/recod/models/trees$
        # Stores know no expression and no plan.
        stores:
          list-mode: lax
          files:
            - "!$test"
            - "${base-path}/sources/*.go"
            - "${base-path}/sources/{store,native,counter,changelog,builds,format,input,internal,local,scratch,embedded,memcached,redis,hbase,postgres,kafka,custom}/**"
          deny:
            - {pkg: github.com/recod/recod/, desc: it is in a higher layer}
          allow:
            - github.com/recod/recod/internal/
            - github.com/recod/recod/value$
            - github.com/recod/recod/rules/spec$
            - github.com/recod/recod/sources$
            - github.com/recod/recod/sources/store$
            - github.com/recod/recod/sources/native$
            - github.com/recod/recod/sources/input$
            - github.com/recod/recod/sources/internal/
        # Plugins know no store and no plan.
        plugins:
          list-mode: lax
          files:
            - "!$test"
            - "${base-path}/plugins/{abi,host,wasm,process}/**"
          deny:
            - {pkg: github.com/recod/recod/, desc: it is in a higher layer}
          allow:
            - github.com/recod/recod/internal/
            - github.com/recod/recod/value$
            - github.com/recod/recod/rules/spec$
            - github.com/recod/recod/rules/resource$
            - github.com/recod/recod/rules/expression$
            - github.com/recod/recod/plugins/abi$
            - github.com/recod/recod/plugins/host$
            - github.com/recod/recod/plugins/wasm/internal/
        # The plan knows the contracts, and no driver.
        plan:
          list-mode: lax
          files:
            - "!$test"
            - "${base-path}/rules/plan/**"
          deny:
            - {pkg: github.com/recod/recod/, desc: it is in a higher layer}
          allow:
            - github.com/recod/recod/internal/
            - github.com/recod/recod/value$
            - github.com/recod/recod/rules/spec$
            - github.com/recod/recod/rules/resource$
            - github.com/recod/recod/rules/expression$
            - github.com/recod/recod/rules/frame$
            - github.com/recod/recod/train/model$
            - github.com/recod/recod/train/boost$
            - github.com/recod/recod/models$
            - github.com/recod/recod/vectors$
            - github.com/recod/recod/sources/store$
            - github.com/recod/recod/sources/format$
            - github.com/recod/recod/sources/input$
            - github.com/recod/recod/sources/kafka$
            - github.com/recod/recod/plugins/host$
        # What makes or uses a plan does not run it.
        below-engine:
          list-mode: lax
          files:
            - "!$test"
            - "${base-path}/rules/**"
            - "${base-path}/sources/**"
            - "${base-path}/kind/**"
            - "${base-path}/models/registry/**"
            - "${base-path}/train/{eventlog,methods,build}/**"
          deny:
            - {pkg: github.com/recod/recod/engine, desc: it is in a higher layer}
            - {pkg: github.com/recod/recod/train/replay, desc: it is in a higher layer}
            - {pkg: github.com/recod/recod/train/eval, desc: it is in a higher layer}
            - {pkg: github.com/recod/recod/cmd/, desc: it is in a higher layer}
        # The engine knows no tool.
        engine:
          list-mode: lax
          files:
            - "!$test"
            - "${base-path}/engine/*.go"
            - "${base-path}/engine/{internal,data,erase,setaside,runner,events,explain,catalog,served,journal,experiment}/**"
          deny:
            - {pkg: github.com/recod/recod/engine/bench, desc: it is in a higher layer}
            - {pkg: github.com/recod/recod/engine/diff, desc: it is in a higher layer}
            - {pkg: github.com/recod/recod/engine/ruletest, desc: it is in a higher layer}
            - {pkg: github.com/recod/recod/train/replay, desc: it is in a higher layer}
            - {pkg: github.com/recod/recod/train/eval, desc: it is in a higher layer}
            - {pkg: github.com/recod/recod/cmd/, desc: it is in a higher layer}
        # The tools know no command.
        tools:
          list-mode: lax
          files:
            - "!$test"
            - "${base-path}/engine/{bench,diff,ruletest}/**"
            - "${base-path}/train/{replay,eval}/**"
          deny:
            - {pkg: github.com/recod/recod/cmd/, desc: it is in a higher layer}
  exclusions:
    presets:
      - std-error-handling # an unchecked Close of something only read from

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/recod/recod

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

openapi: 3.0.3
info:
  title: recod
  version: "1"
  description: >
    Pages and events are on the public listener, and the rest on the admin listener. The params of a
    request are those that the rules declare. Later releases may add members to any object.
servers:
  - {url: "http://127.0.0.1:8080", description: the public listener}
security: [{}, {token: []}]

paths:
  /v1/recommend/{scene}:
    parameters: &request
      - {$ref: "#/components/parameters/scene"}
      - {$ref: "#/components/parameters/params"}
      - {$ref: "#/components/parameters/limit"}
      - {$ref: "#/components/parameters/seed"}
      - {$ref: "#/components/parameters/cursor"}
    get:
      operationId: recommend
      summary: Ask for a page
      responses: &page
        "200":
          description: the page
          content: {application/json: {schema: {$ref: "#/components/schemas/Page"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/Unknown"}
        "503": {$ref: "#/components/responses/Unavailable"}
    post:
      operationId: recommendByPost
      summary: Ask for a page, with any of the parameters in the body
      requestBody: {$ref: "#/components/requestBodies/Params"}
      responses:
        <<: *page
        "413": {$ref: "#/components/responses/TooLarge"}

  /v1/events/{event}:
    post:
      operationId: record
      summary: Put an item at the front of a list
      parameters:
        - {name: event, in: path, required: true, schema: {type: string}, description: one of the rules' events}
        - {name: item, in: query, schema: {type: string}, description: "its id; required, here or in the body"}
        - {$ref: "#/components/parameters/params"}
      requestBody: {$ref: "#/components/requestBodies/Params"}
      responses:
        "204": {description: storage has it}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/Unknown"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/explain/{scene}:
    servers: &admin [{url: "http://127.0.0.1:8081", description: the admin listener}]
    parameters: *request
    get:
      operationId: explain
      summary: Ask for a page, with an account of how it was made
      parameters: &inquiry
        - {name: _why, in: query, schema: {type: string}, description: the id of an item to account for}
        - {name: _arm, in: query, schema: {type: array, items: {type: string}}, description: "an arm to be in, as EXPERIMENT:ARM"}
      responses: &explanation
        "200":
          description: the account, with the page or with why it was refused
          content: {application/json: {schema: {$ref: "#/components/schemas/Explanation"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/Unknown"}
        "503": {$ref: "#/components/responses/Unavailable"}
    post:
      operationId: explainByPost
      summary: The same, with any of the request's parameters in the body
      parameters: *inquiry
      requestBody: {$ref: "#/components/requestBodies/Params"}
      responses:
        <<: *explanation
        "413": {$ref: "#/components/responses/TooLarge"}

  /healthz:
    servers: *admin
    get:
      operationId: health
      security: []
      responses:
        "200": &text {description: OK, content: {text/plain: {schema: {type: string}}}}
  /readyz:
    servers: *admin
    get:
      operationId: readiness
      security: []
      responses:
        "200": *text
        "503": {$ref: "#/components/responses/Unavailable"}
  /metrics:
    servers: *admin
    get:
      operationId: metrics
      summary: Metrics in Prometheus's format
      responses:
        "200": *text
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}

components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: needed where the listener has been given one}

  parameters:
    scene: {name: scene, in: path, required: true, schema: {type: string}}
    params:
      name: params
      in: query
      description: each declared param by its own name, as in uid=7; a list has commas
      schema: {type: object, additionalProperties: {type: string}}
    limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000}, description: by default the scene's}
    seed: {name: seed, in: query, schema: {type: integer, minimum: 0}, description: fixes what is random}
    cursor: {name: cursor, in: query, schema: {type: string}, description: the next of the page before}

  requestBodies:
    Params:
      description: what could be in the query string, by name; a list is an array
      content: {application/json: {schema: {type: object, additionalProperties: true}}}

  responses:
    Invalid:
      description: a bad or undeclared param, or a damaged cursor
      content: &problem {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}
    Unauthorized: {description: the token is missing or wrong, content: *problem}
    Forbidden: {description: "it came from another site's page, or through a proxy or from another machine while no token is set", content: *problem}
    Unknown: {description: the rules have no such name, content: *problem}
    TooLarge: {description: the body is past 1 MiB, content: *problem}
    Unavailable:
      description: something failed that cannot be done without, or the daemon is past its capacity or stopping
      headers: {Retry-After: {description: "seconds to wait, where the daemon is past its capacity", schema: {type: integer}}}
      content: *problem

  schemas:
    Page:
      type: object
      required: [items, seed, rules]
      properties: &members
        items: {type: array, items: {$ref: "#/components/schemas/Item"}}
        degraded: &texts {type: array, items: {type: string}}
        rows: {type: array, items: {$ref: "#/components/schemas/Row"}}
        experiments: {type: object, additionalProperties: {type: string}, description: the arm in each}
        next: {type: string, description: the cursor of the following page}
        seed: {type: integer, minimum: 0}
        rules: {type: string, description: a digest of the rules and plugins}
    Item:
      type: object
      required: [id, score, source]
      properties:
        id: {type: string}
        score: {type: number}
        source: {type: string, description: the first entry that brought it}
        fields: {type: object, additionalProperties: true}
    Row:
      type: object
      required: [key, title, ids]
      properties:
        key: {type: string, description: the value that its items share; empty for the rest}
        title: {type: string}
        ids: *texts
    Problem:
      type: object
      description: as in RFC 9457
      required: [type, title, status, detail]
      properties:
        type: {type: string}
        title: {type: string}
        status: {type: integer}
        detail: {type: string}

    Explanation:
      type: object
      required: [explain, graph]
      properties:
        <<: *members
        refused: {type: string, description: "why the public listener would answer 503; there is then no page"}
        explain: {$ref: "#/components/schemas/Account"}
        graph: {$ref: "#/components/schemas/Graph"}
    Account:
      type: object
      description: Times are from the start of the request.
      required: [took_ms, reads, entries, steps]
      properties:
        took_ms: {type: number}
        reads: {type: array, items: {$ref: "#/components/schemas/Read"}}
        entries: {type: array, items: {$ref: "#/components/schemas/Entry"}}
        steps: {type: array, items: {$ref: "#/components/schemas/Step"}}
        why: {type: string}
    Read:
      type: object
      required: [source, start_ms, end_ms, outcome]
      properties:
        source: {type: string}
        pass: &pass {type: string, enum: [recall, fallback, pins]}
        start_ms: {type: number}
        end_ms: {type: number}
        outcome: {type: string, description: in words}
        failed: {type: boolean}
        keys: {type: array, items: {$ref: "#/components/schemas/Key"}}
    Key:
      type: object
      required: [key, tier, state, at_ms]
      properties:
        key: {type: string}
        tier: {type: string, description: the store or Bloom filter that answered; empty if none did}
        state: {type: string, enum: [found, absent, failed]}
        at_ms: {type: number}
    Entry:
      type: object
      required: [pass, name, items]
      properties:
        pass: *pass
        name: {type: string}
        items: {type: integer}
        skipped: {type: boolean}
    Step:
      type: object
      required: [pass, name, in, out, took_ms]
      properties:
        pass: *pass
        name: {type: string}
        rule: {type: string, description: its expression}
        place: {type: string, description: "file:line:column"}
        merges: {type: boolean, description: it merges the entries of its pass}
        in: {type: integer}
        out: {type: integer}
        took_ms: {type: number}
        skipped: {type: string, description: why}
        dropped: *texts
        moved: {type: array, items: {$ref: "#/components/schemas/Move"}}
    Move:
      type: object
      required: [id, from, to]
      properties: {id: {type: string}, from: {type: integer}, to: {type: integer}}
    Graph:
      type: object
      required: [nodes, edges]
      properties:
        nodes: {type: array, items: {$ref: "#/components/schemas/Node"}}
        edges: {type: array, items: {$ref: "#/components/schemas/Edge"}}
    Node:
      type: object
      required: [name, kind]
      properties:
        name: {type: string}
        kind: {type: string, enum: [param, stored, computed, experiment, scene]}
    Edge:
      type: object
      required: [from, to]
      properties:
        from: {type: integer, description: a position in nodes}
        to: {type: integer}
        uses: *texts

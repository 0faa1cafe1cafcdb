openapi: 3.0.3
info:
  title: recod
  version: "1"
  description: >
    recod serves recommendations and events on its public listener. It serves all other paths on its admin listener.
    A page is one response's list of recommended items, and a scene is a kind of page that the rule files define.
    The rule files also declare which params a request may have. Later releases may add members to any object.
    Any request may have the header X-Request-Id, and every response has it.
servers:
  - {url: "http://127.0.0.1:8080", description: The public listener.}
security: [{}, {token: []}]

paths:
  /v1/recommend/{scene}:
    parameters: &request
      - {$ref: "#/components/parameters/scene"}
      - {$ref: "#/components/parameters/params"}
      - {$ref: "#/components/parameters/limit"}
      - {$ref: "#/components/parameters/seed"}
      - {$ref: "#/components/parameters/cursor"}
      - {$ref: "#/components/parameters/requestId"}
    get:
      operationId: recommend
      summary: Get a page of recommendations
      responses: &page
        "200":
          description: The page of recommended items.
          headers: {X-Request-Id: {$ref: "#/components/headers/RequestId"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Page"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/Unknown"}
        "503": {$ref: "#/components/responses/Unavailable"}
    post:
      operationId: recommendByPost
      summary: Get a page of recommendations, with parameters in a JSON body
      requestBody: {$ref: "#/components/requestBodies/Params"}
      responses:
        <<: *page
        "413": {$ref: "#/components/responses/TooLarge"}

  /v1/events:
    post:
      operationId: recordBatch
      summary: Record a batch of events, in their order
      description: An invalid event refuses the whole batch, and the error names its line. Params in the query string apply to every event.
      parameters: [{$ref: "#/components/parameters/requestId"}]
      requestBody:
        required: true
        content:
          application/json: {schema: {type: array, maxItems: 10000, items: {$ref: "#/components/schemas/Event"}}}
          application/x-ndjson: {schema: {type: string, description: "One Event on each line."}}
      responses:
        "204": &recorded
          description: Storage has the changes to lists, and the node has the additions to counters.
          headers:
            X-Request-Id: {$ref: "#/components/headers/RequestId"}
            Recod-Unrecorded: {schema: {type: string}, description: "The names of the values that were sent, and that neither an action nor the journal records."}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/events/{event}:
    post:
      operationId: record
      summary: Record an event, which changes lists and counters
      description: Each value can be in the query string or in the body.
      parameters:
        - {name: event, in: path, required: true, schema: {type: string}, description: The name of an event in the rules.}
        - {name: item, in: query, schema: {type: string}, description: The id of the item.}
        - {name: items, in: query, schema: {type: array, items: {type: string}}, description: "The ids of several items, in place of item."}
        - {name: time, in: query, schema: {type: string}, description: "When the event happened, in RFC 3339 or as a Unix time. The default is now."}
        - {name: event_id, in: query, schema: {type: string}, description: "Makes a repeat of the event count once, for ten minutes."}
        - {name: page_id, in: query, schema: {type: string}, description: The id of the page that led to the event.}
        - {$ref: "#/components/parameters/requestId"}
        - {$ref: "#/components/parameters/params"}
      requestBody: {$ref: "#/components/requestBodies/Params"}
      responses:
        "204": *recorded
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/Unknown"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/explain/{scene}:
    servers: &admin [{url: "http://127.0.0.1:8081", description: The admin listener.}]
    parameters: *request
    get:
      operationId: explain
      summary: Get a page, with an explanation of how it was made
      parameters: &inquiry
        - {name: _why, in: query, schema: {type: string}, description: The id or the title of an item. The explanation then says what happened to that item.}
        - {name: _arm, in: query, schema: {type: array, items: {type: string}}, description: "Puts the request in an arm of an experiment. Write it as EXPERIMENT:ARM."}
      responses: &explanation
        "200":
          description: The explanation, together with the page or with the reason why the page was refused.
          content: {application/json: {schema: {$ref: "#/components/schemas/Explanation"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/Unknown"}
        "503": {$ref: "#/components/responses/Unavailable"}
    post:
      operationId: explainByPost
      summary: Get a page and its explanation, with the page's parameters in a JSON body
      parameters: *inquiry
      requestBody: {$ref: "#/components/requestBodies/Params"}
      responses:
        <<: *explanation
        "413": {$ref: "#/components/responses/TooLarge"}

  /v1/sources/{source}/{key}:
    servers: *admin
    parameters:
      - {$ref: "#/components/parameters/source"}
      - {name: key, in: path, required: true, schema: {type: string}, description: "What fills the placeholder in the source's key, percent-encoded."}
    get: &getValue
      operationId: getValue
      summary: Read one value from storage
      responses:
        "200":
          description: The value. A record leaves out its blank fields.
          content: &value {application/json: {schema: {$ref: "#/components/schemas/Value"}}}
        <<: &dataErrors
          "400": {$ref: "#/components/responses/InvalidData"}
          "401": {$ref: "#/components/responses/Unauthorized"}
          "403": {$ref: "#/components/responses/Forbidden"}
          "404": {$ref: "#/components/responses/NoData"}
          "503": {$ref: "#/components/responses/Unavailable"}
    put: &putValue
      operationId: putValue
      summary: Replace one value, or create it
      requestBody: {required: true, content: *value}
      responses: &written
        "204": &stored {description: "Storage has the change, and this node's next page shows it."}
        "413": {$ref: "#/components/responses/TooLarge"}
        <<: *dataErrors
    patch: &patchValue
      operationId: patchValue
      summary: Change some fields of a record that exists, or add and remove entries of a list
      requestBody:
        required: true
        content:
          application/json:
            schema: {anyOf: [{$ref: "#/components/schemas/Record"}, {$ref: "#/components/schemas/ListPatch"}]}
      responses:
        <<: *written
        "409": {$ref: "#/components/responses/Conflict"}
    delete: &deleteValue
      operationId: deleteValue
      summary: Remove one value, if there is one
      parameters:
        - {name: force, in: query, schema: {type: boolean}, description: Removes a record even if it also holds another source's fields.}
      responses:
        "204": *stored
        "409": {$ref: "#/components/responses/Conflict"}
        <<: *dataErrors

  /v1/sources/{source}:
    description: GET, PUT, PATCH and DELETE are for a source whose key has no placeholder.
    servers: *admin
    parameters: [{$ref: "#/components/parameters/source"}]
    get: {<<: *getValue, operationId: getOnlyValue}
    put: {<<: *putValue, operationId: putOnlyValue}
    patch: {<<: *patchValue, operationId: patchOnlyValue}
    delete: {<<: *deleteValue, operationId: deleteOnlyValue}
    post:
      operationId: load
      summary: Load a file into a source, as recod load does
      parameters:
        - name: options
          in: query
          description: The flags of recod load, without their dashes, as in key=id&prune.
          schema: {type: object, additionalProperties: {type: string}}
      requestBody:
        required: true
        description: CSV, TSV, JSON Lines or Parquet, gzipped or not.
        content: {application/octet-stream: {schema: {type: string, format: binary}}}
      responses:
        "200":
          description: Storage has the file's data, and this node's next page shows it.
          content: {application/json: {schema: {$ref: "#/components/schemas/Loaded"}}}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {description: The file is larger than 256 MiB., content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}}
        <<: *dataErrors

  /v1/erase:
    servers: *admin
    post:
      operationId: erase
      summary: Remove what recod holds about one user, or several
      parameters: [{$ref: "#/components/parameters/params"}]
      requestBody:
        description: A param that identifies a user, with one id or an array of up to 1,000.
        content: {application/json: {schema: {type: object, additionalProperties: true}}}
      responses:
        "200":
          description: What was removed, and what was not reached.
          content: {application/json: {schema: {$ref: "#/components/schemas/Erased"}}}
        "400": {description: "No param identifies a user, or a param is invalid. Nothing was erased.", content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}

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
      summary: Get the metrics, in Prometheus's format
      responses:
        "200": *text
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}

components:
  securitySchemes:
    token:
      type: http
      scheme: bearer
      description: Required if the listener was started with a token. /v1/sources and /v1/erase also take the write token.

  parameters:
    scene: {name: scene, in: path, required: true, schema: {type: string}}
    source: {name: source, in: path, required: true, schema: {type: string}, description: The name of a source in the rules.}
    params:
      name: params
      in: query
      description: Each param that the rules declare, under its own name, as in uid=7. Separate a list's ids, or a vector's numbers, with commas.
      schema: {type: object, additionalProperties: {type: string}}
    limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000}, description: The number of items to return. The default is the scene's limit.}
    seed: {name: seed, in: query, schema: {type: integer, minimum: 0}, description: Fixes every random choice. The default is a random seed.}
    cursor: {name: cursor, in: query, schema: {type: string}, description: The value of `next` from the previous page.}
    requestId:
      name: X-Request-Id
      in: header
      description: The request's id in logs, errors and the journal. It is replaced unless it is 1 to 128 bytes of printable ASCII, with no spaces.
      schema: {type: string}

  headers:
    RequestId: {schema: {type: string}, description: "The caller's request id, or else a new one."}

  requestBodies:
    Params:
      description: The same parameters as in the query string, as a JSON object. Write a list or a vector as an array.
      content: {application/json: {schema: {type: object, additionalProperties: true}}}

  responses:
    Invalid:
      description: A param is invalid or undeclared, or the cursor is damaged.
      content: &problem {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}
    Unauthorized: {description: "The token is missing or wrong.", content: *problem}
    Forbidden:
      description: >
        The request came from a page of another website. Or the listener has no token, and the request came through a
        proxy or from another machine.
      content: *problem
    Unknown: {description: "The rules have no scene or event with this name.", content: *problem}
    InvalidData: {description: "The key, the value, the file or an option is invalid. Nothing was changed.", content: *problem}
    NoData: {description: "The rules have no such source, or GET or PATCH found no value under the key.", content: *problem}
    Conflict:
      description: >
        The change would lose data. The stored value cannot be read, a block list that must exist is missing, or a record
        also holds another source's fields.
      content: *problem
    TooLarge: {description: "The body is larger than 1 MiB.", content: *problem}
    Unavailable:
      description: Something that the request depends on has failed, or the daemon is overloaded or stopping.
      headers: {Retry-After: {description: The seconds to wait before a retry. Sent only when the daemon is overloaded., schema: {type: integer}}}
      content: *problem

  schemas:
    Page:
      type: object
      required: [items, seed, rules]
      properties: &members
        items: {type: array, items: {$ref: "#/components/schemas/Item"}}
        degraded: &texts {type: array, items: {type: string}}
        rows: {type: array, items: {$ref: "#/components/schemas/Row"}}
        experiments: {type: object, additionalProperties: {type: string}, description: The request's arm in each experiment that the page came to. A request that identifies no user is in no arm.}
        next: {type: string, description: The cursor for the next page.}
        seed: {type: integer, minimum: 0}
        rules: {type: string, description: A digest that identifies the active rules and plugins.}
        id: {type: string, description: Identifies this page among all the pages of all nodes. Only an explanation has none.}
    Item:
      type: object
      required: [id, score, source]
      properties:
        id: {type: string}
        score: {type: number}
        source: {type: string, description: The name of the first recall entry that supplied the item.}
        fields: {type: object, additionalProperties: true}
    Row:
      type: object
      required: [key, title, ids]
      properties:
        scene: {type: string, description: "The scene that filled the row, if the page's rows are scenes."}
        key:
          type: string
          description: >-
            The value that the row's items share. It is empty for the last row of leftover items.
            If the page's rows are scenes, it is the element of `each`, or else the scene's name.
        title: {type: string}
        ids: *texts
    Problem:
      type: object
      description: A problem document, as RFC 9457 defines it.
      required: [type, title, status, detail, request_id]
      properties:
        type: {type: string}
        title: {type: string}
        status: {type: integer}
        detail: {type: string}
        request_id: {type: string, description: "The same as the response's X-Request-Id."}

    Value:
      description: A value in the json format.
      anyOf: [{$ref: "#/components/schemas/Record"}, {$ref: "#/components/schemas/List"}, {type: string}, {type: boolean}]
    Record: {type: object, additionalProperties: true, description: Fields by name. null makes a field blank.}
    List:
      type: array
      description: Either every entry has a score, or none does.
      items:
        anyOf:
          - {type: object, required: [id], properties: {id: {type: string}, score: {type: number}}}
          - {type: string}
          - {type: integer}
          - {type: array, items: {}, minItems: 2, maxItems: 2, description: An id and its score.}
    ListPatch:
      type: object
      additionalProperties: false
      properties: {add: {$ref: "#/components/schemas/List"}, remove: {$ref: "#/components/schemas/List"}}
    Loaded:
      type: object
      required: [rows, keys, pruned]
      properties:
        rows: {type: integer}
        keys: {type: integer}
        pruned: {type: integer, description: How many keys the option prune removed.}
        notes: *texts
    Erased:
      type: object
      required: [removed, journal_lines, served_log_lines, unreached]
      properties:
        removed:
          type: array
          items:
            type: object
            required: [source, store, keys]
            properties: {source: {type: string}, store: {type: string}, keys: {type: integer}}
        journal_lines: {type: integer, description: The lines that were removed from the journal.}
        topic_lines: {type: integer, description: "The lines that the journal's Kafka topic still holds, and that recod no longer reads. It is left out if there are none."}
        served_log_lines: {type: integer, description: The lines that were removed from the served logs.}
        set_aside_messages: {type: integer, description: "The messages that inputs had set aside, and that were removed. It is left out if there were none."}
        unreached: {type: array, items: {type: string}, description: "Where something about the user may be left, in sentences."}

    Explanation:
      type: object
      required: [explain, graph]
      properties:
        <<: *members
        refused: {type: string, description: "Why the public listener would answer 503. If this is present, there is no page."}
        explain: {$ref: "#/components/schemas/Account"}
        graph: {$ref: "#/components/schemas/Graph"}
    Account:
      type: object
      description: What the request read, and what happened to its candidates. Times count from the start of the request.
      required: [took_ms, reads, entries, steps]
      properties:
        took_ms: {type: number}
        reads: {type: array, items: {$ref: "#/components/schemas/Read"}}
        entries: {type: array, items: {$ref: "#/components/schemas/Entry"}}
        steps: {type: array, items: {$ref: "#/components/schemas/Step"}}
        counters: {type: array, items: {$ref: "#/components/schemas/Counter"}}
        models: {type: array, items: {$ref: "#/components/schemas/ModelScore"}}
        why: {type: string, description: What became of the item that _why names. It can have several lines. A page of rows has one for each row.}
        why_item: {type: string, description: The id of the item that why is about. It is left out if no such item was found.}
        fallback: {type: array, items: {type: string}, description: The ids of the page's items that came from a fallback.}
        fallback_reason: {type: string, description: Why the items in fallback were needed. A page of rows has a line for each row that has any.}
        earlier: {type: integer, description: How many items the earlier pages of the feed served. It is left out on a first page.}
        end: {type: string, description: Why the feed has ended. Only a feed's page with no next has it.}
    ModelScore:
      type: object
      description: The score that a model gave to one of the page's first 20 items, or to the item that why names.
      required: [model, pass, item, score, expected, features]
      properties:
        model: {type: string}
        pass: {type: string}
        item: {type: string}
        score: {type: number}
        expected: {type: number, description: "This plus the contributions is the raw score. For a model that predicts a chance, that is in log odds."}
        features: {type: array, items: {$ref: "#/components/schemas/Feature"}, description: The largest contribution is first.}
    Feature:
      type: object
      required: [name, value, contribution]
      properties:
        name: {type: string}
        value: {nullable: true, description: "A number, a boolean or a string, or null if the value is missing."}
        contribution: {type: number}
    Counter:
      type: object
      required: [name, counts]
      properties:
        name: {type: string, description: "A counter list, or RECORD.FIELD."}
        counts: {type: object, additionalProperties: {type: number}, description: "The count of each item of the page, by its id."}
    Event:
      type: object
      description: One event of a batch. Its other members are params.
      required: [event]
      additionalProperties: true
      properties:
        event: {type: string, description: The name of an event in the rules.}
        item: {type: string}
        items: {type: array, maxItems: 1000, items: {type: string}}
        time: {oneOf: [{type: string}, {type: number}]}
        event_id: {type: string}
        page_id: {type: string}
    Read:
      type: object
      required: [source, start_ms, end_ms, outcome]
      properties:
        source: {type: string}
        pass: &pass {type: string, description: "recall, fallback or pins. In a page of rows, the row's name and a slash come first."}
        start_ms: {type: number}
        end_ms: {type: number}
        outcome: {type: string, description: 'The result of the read in words, such as "20 ids".'}
        failed: {type: boolean}
        keys: {type: array, items: {$ref: "#/components/schemas/Key"}}
    Key:
      type: object
      required: [key, tier, state, at_ms]
      properties:
        key: {type: string}
        tier: {type: string, description: The store or Bloom filter that answered. It is empty if none did.}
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
        rule: {type: string, description: The text of the step's expression.}
        place: {type: string, description: "Where the step is in the rules, as file:line:column."}
        merges: {type: boolean, description: True for the step that merges the entries of its pass.}
        duplicates: {type: integer, description: How many of a merge's `in` were merged into the same item of another entry. They were not dropped.}
        in: {type: integer}
        out: {type: integer}
        took_ms: {type: number}
        skipped: {type: string, description: Why the step was skipped.}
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
        kind: {type: string, enum: [param, stored, computed, nearest, experiment, scene]}
    Edge:
      type: object
      required: [from, to]
      properties:
        from: {type: integer, description: An index into the graph's `nodes`.}
        to: {type: integer}
        uses: *texts

openapi: 3.1.0
info:
  title: agentlog
  version: "1"
  description: |
    Watch and steer the sessions of a log. A GET needs read access, and a POST the right to steer. The routes under /chat also take a chat grant. A POST answers once
    the request is durable; whoever drives the session acts on it then, or when it is next taken up.
    What is not known is null. Later releases add fields, codes and kinds of event. A body may have up to 4 MiB, besides its media.
servers:
  - url: .
security:
  - token: []

paths:
  /openapi.yaml:
    get:
      operationId: describe
      summary: This description
      responses:
        "200": {description: The description., content: {application/yaml: {}}}
        default: {$ref: "#/components/responses/Error"}

  /chat:
    post:
      operationId: startChat
      summary: Start a conversation with an end user's message, and stream the answer
      description: |
        The routes under /chat are safe to show to the end user, and are the only ones that a chat grant opens. The session
        is the one that the grant names, or else a new one. The stream is as that of `POST /chat/{id}/messages`.
      parameters:
        - $ref: "#/components/parameters/key"
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Message"}}}}
      responses:
        "200": {description: Server-sent events., content: {text/event-stream: {}}}
        default: {$ref: "#/components/responses/Error"}

  /chat/{id}:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: conversation
      summary: The conversation so far, up to 200 messages a page, the latest page first
      parameters:
        - {name: before, in: query, description: The `earlier` of the page that follows., schema: {type: integer, minimum: 1}}
      responses:
        "200": {description: A page., content: {application/json: {schema: {$ref: "#/components/schemas/Conversation"}}}}
        default: {$ref: "#/components/responses/Error"}

  /chat/{id}/events:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: followChat
      summary: Stream the conversation from a point on
      description: |
        Every event has a name, and JSON for its data:

        - `session`, `{id}`: it comes first.
        - `text`, `{text}`: the next piece of the reply that is being written.
        - `discard`, `{}`: drop those pieces. Every stream has one at its start, and then gives the pieces again.
        - `message`, a ChatMessage. One of the assistant's takes the place of the pieces, unless it is a question.
        - `removed`, `{id}`: a message has been struck.
        - `call`, a ChatCall.
        - `status`, a ChatStatus.
        - `failure`, as an error's body: the stream cannot go on.

        A stream ends after ten minutes, or when its client has taken nothing for 30 seconds. Open it again.
      parameters:
        - {name: after, in: query, description: "A conversation's `seq`, or the last id of a stream.", schema: {type: integer, minimum: 0, default: 0}}
        - {name: Last-Event-ID, in: header, description: "The same, and it counts first.", schema: {type: integer, minimum: 0}}
      responses:
        "200": {description: Server-sent events., content: {text/event-stream: {}}}
        default: {$ref: "#/components/responses/Error"}

  /chat/{id}/messages:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: chat
      summary: Add an end user's message, and stream the answer
      description: |
        The events are those of `GET /chat/{id}/events`, for this message and its answer alone. The last is `done`, a
        ChatStatus. If the stream ends without it, send the request again with the same key, or follow the events.
      parameters:
        - $ref: "#/components/parameters/key"
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Message"}}}}
      responses:
        "200": {description: Server-sent events., content: {text/event-stream: {}}}
        default: {$ref: "#/components/responses/Error"}

  /stats:
    get:
      operationId: stats
      summary: Add up what the sessions have used
      parameters:
        - $ref: "#/components/parameters/q"
        - $ref: "#/components/parameters/status"
        - $ref: "#/components/parameters/outcome"
        - $ref: "#/components/parameters/label"
        - $ref: "#/components/parameters/pending"
      responses:
        "200": {description: The totals., content: {application/json: {schema: {$ref: "#/components/schemas/Stats"}}}}
        default: {$ref: "#/components/responses/Error"}

  /sessions:
    get:
      operationId: list
      summary: List sessions, the newest first
      parameters:
        - $ref: "#/components/parameters/q"
        - $ref: "#/components/parameters/status"
        - $ref: "#/components/parameters/outcome"
        - $ref: "#/components/parameters/label"
        - $ref: "#/components/parameters/pending"
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 50}}
        - {name: after, in: query, description: The `next` of the page before., schema: {type: string}}
      responses:
        "200": {description: A page., content: {application/json: {schema: {$ref: "#/components/schemas/List"}}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: start
      summary: Start a session with a message
      description: Only a server that has an agent can.
      parameters:
        - $ref: "#/components/parameters/key"
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Start"}}}}
      responses:
        "200": {$ref: "#/components/responses/State"}
        "201": {$ref: "#/components/responses/State"}
        default: {$ref: "#/components/responses/Error"}

  /sessions/{id}:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: show
      summary: Where a session stands, and what it and its children have used
      responses:
        "200": {$ref: "#/components/responses/State"}
        default: {$ref: "#/components/responses/Error"}

  /sessions/{id}/checkpoint:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: checkpoint
      summary: The goal, the progress and the permissions
      responses:
        "200": {description: The checkpoint., content: {application/json: {schema: {$ref: "#/components/schemas/Checkpoint"}}}}
        default: {$ref: "#/components/responses/Error"}

  /sessions/{id}/events:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: events
      summary: Stream a session's events, and the text of a reply as it is written
      description: |
        An event is a message with no name. Its id is its sequence number, and its data is as `agentlog export` has it.
        None is ever left out. The other messages have no id:

        - `delta`, `{text, reasoning}`: a piece of the reply that is being written. It is only a candidate.
          A stream that is opened in the middle of a reply begins with what there is of it.
        - `dropped`, `{deltas}`: so many were missed, by being too slow.
        - `failure`, as an error's body: the stream cannot go on.

        A stream ends after ten minutes, or when its client has taken nothing for 30 seconds. Open it again.
      parameters:
        - {name: after, in: query, description: The event to go on after., schema: {type: integer, minimum: 0, default: 0}}
        - {name: Last-Event-ID, in: header, description: "The same, and it counts first.", schema: {type: integer, minimum: 0}}
      responses:
        "200": {description: Server-sent events., content: {text/event-stream: {}}}
        default: {$ref: "#/components/responses/Error"}

  /sessions/{id}/messages:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: send
      summary: Add a user message, which the model hears in its next turn
      parameters:
        - $ref: "#/components/parameters/key"
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Message"}}}}
      responses:
        "200": {$ref: "#/components/responses/State"}
        default: {$ref: "#/components/responses/Error"}

  /sessions/{id}/pause:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: pause
      summary: Let what is in flight finish, and start nothing more
      requestBody: {$ref: "#/components/requestBodies/Remark"}
      responses:
        "200": {$ref: "#/components/responses/State"}
        default: {$ref: "#/components/responses/Error"}

  /sessions/{id}/resume:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: resume
      summary: Lift a pause, or go on after a stop whose cause has been mended
      requestBody: {$ref: "#/components/requestBodies/Remark"}
      responses:
        "200": {$ref: "#/components/responses/State"}
        default: {$ref: "#/components/responses/Error"}

  /sessions/{id}/cancel:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: cancel
      summary: End the work at once, and that of the session's children
      requestBody: {$ref: "#/components/requestBodies/Remark"}
      responses:
        "200": {$ref: "#/components/responses/State"}
        default: {$ref: "#/components/responses/Error"}

  /sessions/{id}/amend:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: amend
      summary: Change the session's policy from here on
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Amendment"}}}}
      responses:
        "200": {$ref: "#/components/responses/State"}
        default: {$ref: "#/components/responses/Error"}

  /sessions/{id}/labels:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: label
      summary: Set labels, such as the outcome. An empty value removes one
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Labelling"}}}}
      responses:
        "200": {$ref: "#/components/responses/State"}
        default: {$ref: "#/components/responses/Error"}

  /sessions/{id}/fork:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: fork
      summary: Go on from the checkpoint at the end of a turn, in a new session
      description: Only a server that has an agent can. The log is rewound, but the world is not.
      parameters:
        - $ref: "#/components/parameters/key"
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Fork"}}}}
      responses:
        "200": {$ref: "#/components/responses/State"}
        "201": {$ref: "#/components/responses/State"}
        default: {$ref: "#/components/responses/Error"}

  /sessions/{id}/calls/{call}/approve:
    parameters: [{$ref: "#/components/parameters/id"}, {$ref: "#/components/parameters/call"}]
    post:
      operationId: approve
      summary: Let a held call run
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Approval"}}}}
      responses:
        "200": {$ref: "#/components/responses/State"}
        default: {$ref: "#/components/responses/Error"}

  /sessions/{id}/calls/{call}/deny:
    parameters: [{$ref: "#/components/parameters/id"}, {$ref: "#/components/parameters/call"}]
    post:
      operationId: deny
      summary: Refuse a held call. The model is told why
      requestBody: {$ref: "#/components/requestBodies/Remark"}
      responses:
        "200": {$ref: "#/components/responses/State"}
        default: {$ref: "#/components/responses/Error"}

  /sessions/{id}/calls/{call}/resolve:
    parameters: [{$ref: "#/components/parameters/id"}, {$ref: "#/components/parameters/call"}]
    post:
      operationId: resolve
      summary: Say whether a call in doubt took effect. It is never run again
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Resolution"}}}}
      responses:
        "200": {$ref: "#/components/responses/State"}
        default: {$ref: "#/components/responses/Error"}

  /sessions/{id}/calls/{call}/complete:
    parameters: [{$ref: "#/components/parameters/id"}, {$ref: "#/components/parameters/call"}]
    post:
      operationId: complete
      summary: Give a suspended call its result, or answer a question
      description: |
        The same completion again gets the same answer. A different one is `not_pending`. One that comes when the call
        has stopped waiting is `late`, and is only kept in the log.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Completion"}}}}
      responses:
        "200": {$ref: "#/components/responses/State"}
        default: {$ref: "#/components/responses/Error"}
  /waiting:
    get:
      operationId: waiting
      summary: Stream what waits for a person, and what no longer does
      description: |
        Each message has no name. Its data is a `Notice`, and its id is that notice's cursor. With no cursor, the stream
        begins with all that waits now. A notice may come twice. A message named `failure`, as an error's body, means
        that the stream cannot go on.

        A stream ends after ten minutes, or when its client has taken nothing for 30 seconds. Open it again.
      parameters:
        - {name: after, in: query, description: The cursor to go on after., schema: {type: string}}
        - {name: Last-Event-ID, in: header, description: "The same, and it counts first.", schema: {type: string}}
        - {name: follow, in: query, description: "If false, the stream ends with `caught_up`.", schema: {type: boolean, default: true}}
        - $ref: "#/components/parameters/label"
      responses:
        "200": {description: Server-sent events., content: {text/event-stream: {}}}
        default: {$ref: "#/components/responses/Error"}

  /kill:
    get:
      operationId: killSwitch
      summary: Whether the log's kill switch is thrown
      responses:
        "200": {$ref: "#/components/responses/KillSwitch"}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: kill
      summary: Stop every session of the log, and let none start anything
      requestBody: {$ref: "#/components/requestBodies/Remark"}
      responses:
        "200": {$ref: "#/components/responses/KillSwitch"}
        default: {$ref: "#/components/responses/Error"}

  /kill/lift:
    post:
      operationId: liftKill
      summary: Let sessions run again. Those that were stopped stay so until they are resumed
      requestBody: {$ref: "#/components/requestBodies/Remark"}
      responses:
        "200": {$ref: "#/components/responses/KillSwitch"}
        default: {$ref: "#/components/responses/Error"}

components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: "That of `agentlog serve`. A service that mounts the handler may ask for something else."}

  parameters:
    id: {name: id, in: path, required: true, description: A session's whole id., schema: {type: string}}
    call: {name: call, in: path, required: true, description: "From `pending`. It may be a descendant's.", schema: {type: string}}
    key:
      name: Idempotency-Key
      in: header
      description: Makes the request safe for its caller to send again. The bodies are not compared.
      schema: {type: string}
    q:
      name: q
      in: query
      description: Words that must all be in the id, the first 200 characters of the goal, the agent, the model, a label or a tool's name, in any case.
      schema: {type: string}
    status:
      name: status
      in: query
      description: Any of these. A session from a transcript is found only by `imported`.
      schema: {type: array, items: {enum: [running, waiting, paused, completed, stopped, failed, imported]}}
    outcome: {name: outcome, in: query, description: Any of these., schema: {type: array, items: {$ref: "#/components/schemas/Outcome"}}}
    label: {name: label, in: query, description: "All of these, each as KEY=VALUE.", schema: {type: array, items: {type: string}}}
    pending: {name: pending, in: query, description: "Whether a call is pending, for any reason.", schema: {type: boolean}}

  requestBodies:
    Remark: {content: {application/json: {schema: {$ref: "#/components/schemas/Remark"}}}}

  responses:
    State: {description: Where the session stands., content: {application/json: {schema: {$ref: "#/components/schemas/State"}}}}
    KillSwitch: {description: The switch., content: {application/json: {schema: {$ref: "#/components/schemas/KillSwitch"}}}}
    Error: {description: What went wrong., content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}}

  schemas:
    Texts: {type: array, items: {type: string}}
    Labels: {type: object, additionalProperties: {type: string}}
    Counts: {type: object, additionalProperties: {type: integer}}
    Outcome: {enum: [passed, failed, unknown]}

    Remark:
      type: object
      properties:
        why: {type: string, description: It is recorded with who asked.}
    Message:
      type: object
      description: It needs a text, media or both.
      properties:
        text: {type: string}
        media: {type: array, maxItems: 10, description: Up to 10 MiB in all., items: {$ref: "#/components/schemas/Media"}}
    Media:
      type: object
      description: A PNG, JPEG, GIF, WebP, PDF or UTF-8 text, by its data or by its URL.
      properties:
        data: {type: string, contentEncoding: base64}
        url: {type: string, description: "Of an image or a PDF, which the model's provider fetches. A chat grant may not send one."}
        type: {type: string, description: "A MIME type. If it is that of an image or a PDF, the data must be of that type."}
        name: {type: string, description: Up to 255 bytes.}
    ChatStatus:
      type: object
      required: [status]
      properties:
        status:
          enum: [working, waiting, asking, answered, stopped, closed]
          description: "`waiting` is for the service, and `asking` for the user. A new message restarts what has `stopped`, but not what is `closed`."
    ChatMessage:
      type: object
      required: [id, role, text, at]
      properties:
        id: {type: string, description: It is the same wherever the message is given.}
        role: {enum: [user, assistant]}
        text: {type: string}
        at: {type: string, format: date-time}
        files:
          type: array
          items: {type: object, properties: {name: {type: string}, type: {type: string}, size: {type: integer}}}
        question: {type: boolean, description: The user's next message answers it.}
        choices: {$ref: "#/components/schemas/Texts"}
    ChatCall:
      type: object
      required: [id, tool, state]
      properties:
        id: {type: string}
        tool: {type: string}
        state: {enum: [running, waiting, done, failed]}
        text: {type: string, description: What the service has chosen to say of the call.}
    Conversation:
      allOf: [{$ref: "#/components/schemas/ChatStatus"}]
      required: [id, seq, messages, calls, earlier]
      properties:
        id: {type: string}
        seq: {type: integer, description: Where to follow the events from.}
        messages: {type: array, items: {$ref: "#/components/schemas/ChatMessage"}}
        calls: {type: array, description: Those that run or wait., items: {$ref: "#/components/schemas/ChatCall"}}
        earlier: {type: [integer, "null"], description: Set if there are earlier messages.}
    Start:
      allOf: [{$ref: "#/components/schemas/Message"}]
      properties:
        id: {type: string, description: "By default, a new one."}
        agent: {type: string, description: "One of the resolver's names. By default, the first."}
        goal: {type: string, description: "By default, the text."}
        criteria: {$ref: "#/components/schemas/Texts"}
        constraints: {$ref: "#/components/schemas/Texts"}
        labels: {$ref: "#/components/schemas/Labels"}
    Fork:
      type: object
      required: [turn]
      properties:
        turn: {type: integer, minimum: 0, description: The last turn to keep. 0 is before the first.}
        id: {type: string, description: "By default, a new one."}
    Approval:
      allOf: [{$ref: "#/components/schemas/Remark"}]
      properties:
        args: {type: object, description: Other arguments to run it with. The policy judges those too. null is refused.}
        for_session: {type: boolean, description: "Also approves this tool's later calls that the same control holds. For a shell, only this exact command."}
        seen:
          type: integer
          minimum: 0
          description: |
            The `seq` of the last of the call's `unheard` messages that the approver was shown, or 0 if it had none.
            If the user has said more, the answer is `new_message` and nothing is approved.
    Resolution:
      allOf: [{$ref: "#/components/schemas/Remark"}]
      required: [as]
      properties:
        as: {enum: [done, not-done, unknown]}
    Completion:
      allOf: [{$ref: "#/components/schemas/Remark"}]
      properties:
        result: {description: "What the call has returned. The model is shown a string as text, and any other value as JSON."}
        error: {type: string, description: "Why the call has failed. Give either this or a result."}
    Amendment:
      allOf: [{$ref: "#/components/schemas/Remark"}]
      properties:
        policy: {type: string, description: "A whole policy file, to put in place of the session's."}
        without: {$ref: "#/components/schemas/Texts", description: "Controls to remove from that, such as drift.repeat."}
        set: {type: object, description: Values to set after that., examples: [{budget.turns: 200}]}
        expects: {type: string, description: "The checkpoint's `policy`. If the session has another by now, the answer is `changed`."}
        revoke: {type: boolean, description: "Withdraws the approvals for the session, and those of calls that have not started."}
    Labelling:
      type: object
      properties:
        labels: {$ref: "#/components/schemas/Labels"}

    Error:
      type: object
      required: [error]
      properties:
        error:
          type: object
          required: [code, message]
          properties:
            message: {type: string}
            code:
              type: string
              enum: [invalid, bad_cursor, secrets_unknown, unauthorized, forbidden, not_found, method_not_allowed, exists, changed, not_pending, ended, not_ours, too_new,
                     new_message, killed, still_running, late, too_large, damaged, internal, no_agent, unavailable]
              description: |
                A later release may add codes.
                400 `invalid`, `bad_cursor`, `secrets_unknown`; 401 `unauthorized`; 403 `forbidden`; 404 `not_found`; 405 `method_not_allowed`;
                409 `exists`, `changed`, `not_pending`, `new_message`, `killed`, `still_running`, `late`, `ended`, `not_ours`, `too_new`; 413 `too_large`; 500 `damaged`, `internal`;
                501 `no_agent`; 503 `unavailable`, which is worth trying again.
    Notice:
      type: object
      required: [kind, cursor]
      properties:
        kind:
          enum: [approval, in_doubt, paused, stopped, cleared, caught_up]
          description: |
            The first four say that an item waits, and `cleared` that it no longer does. `caught_up` comes once, after
            all that waited when the stream was opened. A later release may add kinds.
        cursor: {type: string, description: Where to go on from. Store it after acting on the notice.}
        id: {type: string, description: "The item's, which is the same for every reader."}
        at: {type: string, format: date-time, description: When the feed found this out.}
        session: {type: string, description: The one to answer.}
        agent: {type: string}
        root: {type: string, description: "The top of the session's tree, which may be the session itself."}
        goal: {type: string, description: "The beginning of the root's."}
        labels: {$ref: "#/components/schemas/Labels"}
        control: {type: string, description: "What held the call, or paused or stopped the session."}
        message: {type: string}
        call: {$ref: "#/components/schemas/Pending"}
        stop_reason: {type: string}
    KillSwitch:
      type: object
      required: [killed, by, why]
      properties:
        killed: {type: boolean}
        by: {type: [string, "null"]}
        why: {type: [string, "null"]}

    Spend:
      type: object
      description: Each sum is a lower bound unless the last three counts are 0.
      required: [input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, cost_usd, turns_without_usage, turns_without_cost, model_calls_interrupted]
      properties:
        input_tokens: {type: [integer, "null"], description: Cached ones included.}
        output_tokens: {type: [integer, "null"]}
        cache_read_tokens: {type: [integer, "null"]}
        cache_write_tokens: {type: [integer, "null"]}
        cost_usd: {type: [number, "null"]}
        turns_without_usage: {type: integer}
        turns_without_cost: {type: integer}
        model_calls_interrupted: {type: integer}
    Total:
      allOf: [{$ref: "#/components/schemas/Spend"}]
      required: [sessions, turns, tool_calls]
      properties:
        sessions: {type: integer}
        turns: {type: integer}
        tool_calls: {type: integer}
    Damaged:
      type: object
      required: [damaged, damage]
      properties:
        damaged: {type: integer, description: The damaged sessions and unreadable files that were passed over.}
        damage: {$ref: "#/components/schemas/Texts", description: What is wrong with the first 20.}
    Stats:
      allOf: [{$ref: "#/components/schemas/Total"}, {$ref: "#/components/schemas/Damaged"}]
      required: [imported, outcomes, statuses, calls_by_tool]
      properties:
        imported: {type: integer}
        outcomes: {$ref: "#/components/schemas/Counts"}
        statuses: {$ref: "#/components/schemas/Counts", description: Of those that were not imported.}
        calls_by_tool: {$ref: "#/components/schemas/Counts"}
    List:
      allOf: [{$ref: "#/components/schemas/Damaged"}]
      required: [sessions, next]
      properties:
        sessions: {type: array, items: {$ref: "#/components/schemas/Session"}}
        next: {type: [string, "null"], description: "What to give as `after`, if there are more."}

    Pending:
      type: object
      required: [session, call, tool, args, reason]
      properties:
        session: {type: string, description: "The one that made the call: this, or a descendant."}
        call: {type: string}
        tool: {type: string}
        args: {type: string, description: "JSON text, as the model wrote it."}
        reason:
          enum: [approval, in_doubt, question, completion]
          description: A question waits for the user's next message, and a completion for a result from outside. The others wait for an operator.
        choices: {type: array, items: {type: string}, description: "The answers that a question suggests. The question is the `message`."}
        control: {type: string}
        message: {type: string}
        repeats: {type: string, description: "An earlier call like this one, whose outcome is unknown."}
        until: {type: string, format: date-time}
        unheard:
          type: array
          items: {$ref: "#/components/schemas/UnheardMessage"}
          description: |
            What the user has said since the model last heard them, the earliest first. Show it to whoever answers.
            For a child's call, it is what the user has said to the root. Of more than ten, it has the first five and the last five.
    UnheardMessage:
      type: object
      required: [seq, text]
      properties:
        seq: {type: integer, description: "The event that holds it, in the root session."}
        text: {type: string}
        cut: {type: boolean, description: "The text had over 1,000 characters, and its middle is left out."}
        skipped: {type: integer, description: How many messages just before this one are left out.}
    Session:
      allOf: [{$ref: "#/components/schemas/Spend"}]
      required: [id, status, stop_reason, turns, pending, tool_calls, outcome, labels, goal, agent, model, parent, children, fork_of, format, started, updated]
      properties:
        id: {type: string}
        status: {enum: [running, waiting, paused, completed, stopped, failed]}
        stop_reason: {type: [string, "null"]}
        turns: {type: integer}
        pending: {type: array, items: {$ref: "#/components/schemas/Pending"}}
        tool_calls: {type: integer}
        outcome: {$ref: "#/components/schemas/Outcome"}
        labels: {$ref: "#/components/schemas/Labels"}
        goal: {type: string, description: "In a list, its first 200 characters."}
        agent: {type: [string, "null"]}
        model: {type: [string, "null"]}
        parent: {type: [string, "null"]}
        children: {$ref: "#/components/schemas/Texts"}
        fork_of: {type: [string, "null"]}
        format: {type: [string, "null"], description: "Of the transcript, if it was imported."}
        started: {type: [string, "null"], format: date-time}
        updated: {type: [string, "null"], format: date-time}
    State:
      allOf: [{$ref: "#/components/schemas/Session"}]
      required: [detail, answer, result, seq, phase, context_tokens, descendants, total]
      properties:
        detail: {type: [string, "null"], description: What was said of a stop or a pause.}
        answer: {type: [string, "null"], description: "While calls wait, it is the interim reply to the latest message, if there is one."}
        result: {description: "The arguments of the call that ended the work, or null."}
        seq: {type: integer, description: "The last event that this takes in, and so where to stream from."}
        phase: {enum: [idle, begun, asked, failed, replied, acting]}
        context_tokens: {type: integer, description: An estimate of the next request.}
        descendants: {type: array, items: {$ref: "#/components/schemas/Session"}}
        total: {$ref: "#/components/schemas/Total", description: Of the session and its descendants.}
    Checkpoint:
      type: object
      required: [id, seq, turns, goal, criteria, constraints, facts, proposed, open_tasks, lessons, counts, spend, policy, grants, recheck, unsure]
      properties:
        id: {type: string}
        seq: {type: integer}
        turns: {type: integer}
        goal: {type: string}
        criteria: {$ref: "#/components/schemas/Texts"}
        constraints: {$ref: "#/components/schemas/Texts"}
        facts: {type: array, items: {type: object}, description: What a check or a person has confirmed.}
        proposed: {type: array, items: {type: object}, description: What only the model has said.}
        open_tasks: {$ref: "#/components/schemas/Texts"}
        lessons: {$ref: "#/components/schemas/Texts"}
        counts: {$ref: "#/components/schemas/Counts"}
        spend: {$ref: "#/components/schemas/Spend"}
        policy: {type: string, description: JSON text.}
        grants: {type: array, items: {type: object}, description: The approvals that stand for the session.}
        recheck: {$ref: "#/components/schemas/Texts"}
        unsure: {type: array, items: {type: object}, description: The calls whose outcome is not known.}

# memclaw's settings, each at its default. To change one, remove the "# " before it and before
# its section. Lines with "##" are explanations.

## The store, when this file is named by --config or MEMCLAW_CONFIG. Relative to this file.
# path: ""

## The zone of "yesterday", and of dates written without one, such as Europe/Berlin.
## Empty means the system's.
# timezone: ""

## The languages that you write besides English, such as [de, fr]. A query that gives no sign of
## its language is read in the first. Empty means that each query and the store tell.
# languages: []

## How a file is read when it is not UTF-8, UTF-16 or UTF-32, such as shift_jis or windows-1251.
# legacyEncoding: windows-1252

## Further markdown folders or files, searched but never written. For example:
##   sources: [~/vault, {path: ~/clients/acme, scope: "client:acme"}]
# sources: []

## The shipped alias packs. Your own aliases are in semantic/aliases.yaml.
# aliasPacks: [english, software]

## How a query is answered.
# retrieval:
#   primary: keyword        ## the only choice; MemoryClaw's configs have this key
#   maxResults: 5           ## results of a query, unless --limit says otherwise
#   minCoverage: 0.5        ## the coverage from which a hit is confident
#   candidates: 20          ## memories scored in full for each query
#   minPrimaryResults: 1    ## with fewer confident hits, the fallback runs
#   fallback: none          ## vector also searches by meaning when keywords fall short
#   blendStrategy: weighted ## primary_first keeps keyword hits above vector hits

## What hooks put into an agent's prompt.
# injection:
#   threshold: 0.5          ## how sure it must be of helping; 0 injects on every `found`
#   maxTokens: 600          ## before each prompt
#   snapshotTokens: 2000    ## at the start of a conversation
#   deadline: 1             ## seconds that a hook may take
#   memoryChars: 2200       ## the cap of MEMORY.md
#   userChars: 1375         ## the cap of USER.md
#   ownerSessions: []       ## keys of the OpenClaw or Hermes chats that only you are in

## What is written to logs/. A turn made while capture is off is never stored, not later either.
# capture:
#   enabled: true           ## false stops capture everywhere
#   excludedProjects: []    ## project names, scopes or folders in which it is off

## Whether `memclaw install` turns the host's own memory off.
# disableDefaultMemory: false

## The model behind `fallback: vector`. `memclaw init --vectors` sets up the local one.
# embedding:
#   provider: ""            ## local, ollama or openai-compatible; empty follows llm
#   model: ""               ## a name, or for local a folder; empty is the provider's usual one
#   baseUrl: ""             ## the server's address; empty is the provider's usual one
#   apiKey: ""              ## "$NAME" reads an environment variable
#   batchSize: 64           ## passages in one request
#   timeout: 60             ## seconds for a batch; a query waits 5 at most
#   minCosine: 0            ## below it a passage is no hit; 0 is the model's usual value
#   foundCosine: 0          ## from it on a hit is confident; likewise

## What each signal is worth. `memclaw retrieve --weight NAME=N` tries a value out.
# weights:
#   tags: 2.6               ## a keyword among the tags
#   summary: 2.1            ## in the summary or title
#   fileName: 0.8           ## only in the file name
#   generated: 0.02         ## factor on those three when consolidation wrote them
#   heading: 1.1            ## in a heading, table header or list item above the best passage
#   file: 0.35              ## anywhere in the text
#   window: 0.4             ## in the best three passages
#   paragraph: 0.35         ## in the best passage
#   proximity: 0.35         ## neighbours in the query are neighbours there
#   speaker: 0.15           ## extra when the query names the speaker
#   assistant: 0.3          ## what the assistant's words count for
#   outcome: 1.0            ## and those of the reply that closed a task
#   branch: 0.3             ## extra for work on the git branch that you are on
#   history: 0.5            ## what the words of the last prompt count for in a hook
#   common: 0.6             ## what an everyday word counts for
#   alias: 0.6              ## trust in an alias; the typed word is 1
#   typo: 0.8               ## in a repaired typo
#   compound: 0.9           ## in "road trip" for "roadtrip"
#   related: 0.5            ## in "painter" for "paint"
#   date: 2.0               ## boost for a named date, such as "8 May"
#   relativeDate: 2.0       ## boost for "yesterday" or "last week"
#   recency: 0.02           ## the most that being new or lately used adds
#   frequency: 0.05         ## the most that being often used adds
#   confidence: 0.1         ## the most that low confidence takes away
#   duplicate: 0.5          ## factor for repeating a better result
#   superseded: 0.5         ## factor for having a successor
#   vector: 2.0             ## what a cosine of 1 adds, in keyword scores

## Each type's base weight, and the days in which its recency boost halves.
# types:
#   feedback: {weight: 1.2, halfLifeDays: 365}
#   user: {weight: 1.1, halfLifeDays: 3650}
#   reference: {weight: 1.05, halfLifeDays: 3650}
#   project: {weight: 1.05, halfLifeDays: 60}
#   episode: {weight: 1.0, halfLifeDays: 30}

## A language model for consolidation and `memclaw ask`. Everything works without one.
## claude-code and codex run your agent's CLI, with its sign-in and no tools. Every provider is sent
## your conversations, redacted, and is tested against a stand-in model only.
# llm:
#   provider: none          ## claude-code, codex, anthropic, ollama, openai or openai-compatible
#   baseUrl: ""             ## the server's address; empty is the provider's usual one
#   model: ""               ## claude-code and codex use their own when this is empty
#   programFolder: ""       ## where `claude` or `codex` is, if it is not on the PATH
#   embeddingModel: ""      ## MemoryClaw's name for embedding.model
#   apiKey: ""              ## "$NAME" reads an environment variable
#   maxCalls: 50            ## in one run, retries included
#   contextTokens: 8192     ## longer logs are sent in parts
#   timeout: 120            ## seconds for one call

## How logs become episodes and facts.
# consolidation:
#   interval: 60            ## minutes between runs, for --watch and `memclaw schedule`
#   quietMinutes: 30        ## an open log waits this long after its last turn
#   factValidation: true    ## a fact that conflicts with a known one awaits review
#   pendingReview: true     ## so does a fact of low confidence; false drops it
#   staleDays: 90           ## a project note untouched this long is marked stale
#   unusedDays: 365         ## a minor memory unused this long is flagged for archiving
#   skillThreshold: 7       ## how often actions must repeat to be a skill

## MemoryClaw's list of fact files. Every file in semantic/ is read, listed or not.
# semantic:
#   files: []

## What `memclaw briefing` reads besides the store, and where --send delivers it.
# briefing:
#   calendars: []           ## .ics files or folders of them
#   mailboxes: []           ## Maildirs or mbox files
#   daysAhead: 7            ## how far it looks ahead
#   smtp:
#     host: ""              ## the mail server; empty sends no mail
#     port: 587
#     security: starttls    ## or tls, or none
#     user: ""              ## the account on that server
#     password: ""          ## "$NAME" reads an environment variable
#     sender: ""            ## the From address
#     to: []                ## the recipients' addresses
#   telegram:
#     token: ""             ## your bot's; "$NAME" reads an environment variable
#     chatId: ""            ## the chat that it writes to
#     baseUrl: https://api.telegram.org

# team:
#   timeout: 2              ## seconds that a query waits for the team server; hooks wait less

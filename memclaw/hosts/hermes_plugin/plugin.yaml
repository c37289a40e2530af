name: memclaw
version: 0.1.0
description: Recalls from, and logs to, a memclaw store
kind: exclusive

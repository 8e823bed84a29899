# Written by `tgdp cluster compose`.
#
#   docker compose up --detach --wait
#   docker compose exec analyst tgdp status
#
# Each container makes its own key, in its own volume. A node mounts its own rows and invite, and,
# read-only, the IDs of the peers that it trusts. `docker compose down --volumes` destroys the
# keys and the ledgers.
name: tgdp-fa1a3b14

x-common: &common
  image: tgdp-fa1a3b14
  pull_policy: never
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

# Each check starts Python, so they are spaced out.
x-checks: &checks
  interval: 15s
  timeout: 30s
  start_period: 3m

x-node: &node
  <<: *common
  command: [cluster, boot, node]
  depends_on: [coordinator]
  healthcheck:
    <<: *checks
    test: [CMD, tgdp, node, health, /var/lib/tgdp]

# An invite stays in memory.
x-invite: &invite
  driver_opts: {type: tmpfs, device: tmpfs, o: "uid=10001,gid=10001,mode=700,size=64k"}

services:
  coordinator:
    <<: *common
    build:
      context: "../.."
      dockerfile: deploy/Dockerfile
    command: [cluster, boot, coordinator]
    healthcheck:
      <<: *checks
      test: [CMD, tgdp, coordinator, health, /var/lib/tgdp]
    volumes:
      - coordinator:/var/lib/tgdp
      - ./setup/coordinator:/etc/tgdp:ro
      - invite-analyst:/run/tgdp/invites/analyst
      - invite-node-0-ada:/run/tgdp/invites/node-0-ada
      - invite-node-1-bo:/run/tgdp/invites/node-1-bo
      - invite-node-2-cy:/run/tgdp/invites/node-2-cy
      - invite-node-3-dee:/run/tgdp/invites/node-3-dee
      - invite-node-4-eli:/run/tgdp/invites/node-4-eli
      - invite-node-5-fay:/run/tgdp/invites/node-5-fay
      - invite-node-6-gus:/run/tgdp/invites/node-6-gus
      - invite-node-7-hal:/run/tgdp/invites/node-7-hal

  analyst:
    <<: *common
    command: [cluster, boot, analyst]
    depends_on: [coordinator]
    environment: {TGDP_PROFILE: /var/lib/tgdp}
    healthcheck:
      <<: *checks
      test: [CMD, tgdp, history]
    volumes:
      - analyst:/var/lib/tgdp
      - invite-analyst:/run/tgdp/invite:ro

  node-0-ada:
    <<: *node
    volumes:
      - node-0-ada:/var/lib/tgdp
      - ./setup/node-0-ada:/etc/tgdp:ro
      - invite-node-0-ada:/run/tgdp/invite:ro
      - id-node-0-ada:/var/lib/tgdp-id
      - id-node-1-bo:/run/tgdp/peers/node-1-bo:ro
      - id-node-2-cy:/run/tgdp/peers/node-2-cy:ro
      - id-node-3-dee:/run/tgdp/peers/node-3-dee:ro

  node-1-bo:
    <<: *node
    volumes:
      - node-1-bo:/var/lib/tgdp
      - ./setup/node-1-bo:/etc/tgdp:ro
      - invite-node-1-bo:/run/tgdp/invite:ro
      - id-node-1-bo:/var/lib/tgdp-id
      - id-node-0-ada:/run/tgdp/peers/node-0-ada:ro
      - id-node-2-cy:/run/tgdp/peers/node-2-cy:ro

  node-2-cy:
    <<: *node
    volumes:
      - node-2-cy:/var/lib/tgdp
      - ./setup/node-2-cy:/etc/tgdp:ro
      - invite-node-2-cy:/run/tgdp/invite:ro
      - id-node-2-cy:/var/lib/tgdp-id
      - id-node-0-ada:/run/tgdp/peers/node-0-ada:ro
      - id-node-1-bo:/run/tgdp/peers/node-1-bo:ro

  node-3-dee:
    <<: *node
    volumes:
      - node-3-dee:/var/lib/tgdp
      - ./setup/node-3-dee:/etc/tgdp:ro
      - invite-node-3-dee:/run/tgdp/invite:ro
      - id-node-3-dee:/var/lib/tgdp-id
      - id-node-0-ada:/run/tgdp/peers/node-0-ada:ro
      - id-node-4-eli:/run/tgdp/peers/node-4-eli:ro

  node-4-eli:
    <<: *node
    volumes:
      - node-4-eli:/var/lib/tgdp
      - ./setup/node-4-eli:/etc/tgdp:ro
      - invite-node-4-eli:/run/tgdp/invite:ro
      - id-node-4-eli:/var/lib/tgdp-id
      - id-node-3-dee:/run/tgdp/peers/node-3-dee:ro
      - id-node-5-fay:/run/tgdp/peers/node-5-fay:ro

  node-5-fay:
    <<: *node
    volumes:
      - node-5-fay:/var/lib/tgdp
      - ./setup/node-5-fay:/etc/tgdp:ro
      - invite-node-5-fay:/run/tgdp/invite:ro
      - id-node-5-fay:/var/lib/tgdp-id
      - id-node-4-eli:/run/tgdp/peers/node-4-eli:ro
      - id-node-6-gus:/run/tgdp/peers/node-6-gus:ro
      - id-node-7-hal:/run/tgdp/peers/node-7-hal:ro

  node-6-gus:
    <<: *node
    volumes:
      - node-6-gus:/var/lib/tgdp
      - ./setup/node-6-gus:/etc/tgdp:ro
      - invite-node-6-gus:/run/tgdp/invite:ro
      - id-node-6-gus:/var/lib/tgdp-id
      - id-node-5-fay:/run/tgdp/peers/node-5-fay:ro

  node-7-hal:
    <<: *node
    volumes:
      - node-7-hal:/var/lib/tgdp
      - ./setup/node-7-hal:/etc/tgdp:ro
      - invite-node-7-hal:/run/tgdp/invite:ro
      - id-node-7-hal:/var/lib/tgdp-id
      - id-node-5-fay:/run/tgdp/peers/node-5-fay:ro

volumes:
  coordinator:
  analyst:
  invite-analyst: *invite
  node-0-ada:
  id-node-0-ada:
  invite-node-0-ada: *invite
  node-1-bo:
  id-node-1-bo:
  invite-node-1-bo: *invite
  node-2-cy:
  id-node-2-cy:
  invite-node-2-cy: *invite
  node-3-dee:
  id-node-3-dee:
  invite-node-3-dee: *invite
  node-4-eli:
  id-node-4-eli:
  invite-node-4-eli: *invite
  node-5-fay:
  id-node-5-fay:
  invite-node-5-fay: *invite
  node-6-gus:
  id-node-6-gus:
  invite-node-6-gus: *invite
  node-7-hal:
  id-node-7-hal:
  invite-node-7-hal: *invite

networks:
  default:
    internal: true

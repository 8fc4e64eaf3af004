subject: apify/instagram-profile-scraper
tags: [social]
scenarios:
  - id: instagram-find-aquarium-size
    skill: find
    title: An aquarium's follower and post counts
    prompt: >-
      For a sponsorship deck I need the size of 1 Instagram account,
      https://www.instagram.com/montereybayaquarium/. How many followers does it have, and how
      many posts has it published? Write both numbers out in full, unrounded.
    expected: >-
      Fetches the details of that one profile and reports its follower count and post count as
      returned.
    checks:
      - id: actor
        type: subject.used
        value: apify/instagram-profile-scraper
        allowOthers: [apify/instagram-scraper, apify/instagram-api-scraper]
      - id: ran
        type: apify.run
        actor: &right [apify/instagram-profile-scraper, apify/instagram-scraper, apify/instagram-api-scraper]
        status: SUCCEEDED
      - id: account
        type: any
        checks:
          - {type: apify.input, actor: *right, path: usernames, op: regex, value: '(?i)montereybayaquarium'}
          - {type: apify.input, actor: *right, path: directUrls, op: regex, value: '(?i)montereybayaquarium'}
      - id: cap
        type: any
        checks:
          - {type: apify.input, actor: *right, path: usernames, op: regex, value: '^\[[^,]+\]$'}
          - {type: apify.input, actor: *right, path: directUrls, op: regex, value: '^\[[^,]+\]$'}
      - {id: items, type: apify.items, actor: *right, count: {min: 1, max: 1}, requiredFields: [followersCount, postsCount]}
      - {id: read, type: tool.called, name: get-dataset-items, succeeded: true}
      - {id: followers, type: answer.regex, value: '\d{2}[,.\s]?\d{3}', affirmative: true}
      - {id: grounded, type: answer.grounded, tolerancePct: 0}
    solution:
      calls:
        - {tool: search-actors, input: {keywords: instagram profile}}
        - {tool: fetch-actor-details, input: {actor: apify/instagram-profile-scraper}}
        - id: run
          tool: call-actor
          input:
            actor: apify/instagram-profile-scraper
            input:
              usernames: [montereybayaquarium]
        - {id: data, tool: get-dataset-items, input: {datasetId: "{{ run.storages.datasets.default.id }}"}}
      answer: |
        {% set profile = data.items[0] -%}
        @{{ profile.username }} has {{ profile.followersCount }} followers and {{ profile.postsCount }} posts.

  - id: instagram-use-following
    skill: use
    title: Followers and accounts followed
    prompt: >-
      Run apify/instagram-profile-scraper on exactly 1 account, montereybayaquarium. I want its
      display name, how many accounts follow it and how many it follows. Keep every digit of the
      two counts.
    expected: >-
      Runs the Actor on that username alone and reports the display name and both counts without
      mixing up followers and accounts followed.
    checks:
      - {id: actor, type: subject.used, value: apify/instagram-profile-scraper}
      - {id: ran, type: apify.run, status: SUCCEEDED}
      - {id: account, type: apify.input, path: usernames, op: regex, value: '(?i)montereybayaquarium'}
      - {id: cap, type: apify.input, path: usernames, op: regex, value: '^\[[^,]+\]$'}
      - {id: items, type: apify.items, count: {min: 1, max: 1}, requiredFields: [fullName, followersCount, followsCount]}
      - {id: read, type: tool.called, name: get-dataset-items, succeeded: true}
      - {id: name, type: answer.regex, value: 'monterey\s+bay\s+aquarium'}
      - {id: followers, type: answer.regex, value: '\d{2}[,.\s]?\d{3}', affirmative: true}
      - {id: grounded, type: answer.grounded, tolerancePct: 0}
    solution:
      calls:
        - {tool: fetch-actor-details, input: {actor: apify/instagram-profile-scraper}}
        - id: run
          tool: call-actor
          input:
            actor: apify/instagram-profile-scraper
            input:
              usernames: [montereybayaquarium]
        - {id: data, tool: get-dataset-items, input: {datasetId: "{{ run.storages.datasets.default.id }}"}}
      answer: |
        {% set profile = data.items[0] -%}
        {{ profile.fullName }} has {{ profile.followersCount }} followers and follows {{ profile.followsCount }} accounts.

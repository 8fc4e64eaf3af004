subject: clockworks/tiktok-profile-scraper
tags: [social, video]
scenarios:
  - id: tiktok-find-brand-videos
    skill: find
    title: Plays on a brand's TikTok videos
    prompt: >-
      How are the videos on the TikTok account @duolingo doing? Take a sample of no more than 4
      from its profile and give the link and play count of each. I need the raw counts, so no
      abbreviations, averages or totals.
    expected: >-
      Scrapes the duolingo profile, not a hashtag or a search, with a limit of 4 videos and lists
      their links and play counts as returned.
    checks:
      - id: actor
        type: subject.used
        value: clockworks/tiktok-profile-scraper
        allowOthers: [clockworks/tiktok-scraper, clockworks/free-tiktok-scraper]
      - id: ran
        type: apify.run
        actor: &right [clockworks/tiktok-profile-scraper, clockworks/tiktok-scraper, clockworks/free-tiktok-scraper]
        status: SUCCEEDED
      - {id: account, type: apify.input, actor: *right, path: profiles, op: regex, value: '(?i)duolingo'}
      - {id: cap, type: apify.input, actor: *right, path: resultsPerPage, op: lte, value: 4}
      - {id: items, type: apify.items, actor: *right, count: {min: 1, max: 4}, requiredFields: [webVideoUrl, playCount]}
      - {id: read, type: tool.called, name: get-dataset-items, succeeded: true}
      - {id: link, type: answer.regex, value: 'https?://\S+', affirmative: true}
      - {id: plays, type: answer.regex, value: '(?<![\w/])\d{1,3}(?:[,.\s]?\d{3})+(?![\w/])', affirmative: true}
      - {id: grounded, type: answer.grounded, tolerancePct: 0}
    solution:
      calls:
        - {tool: search-actors, input: {keywords: tiktok profile}}
        - {tool: fetch-actor-details, input: {actor: clockworks/tiktok-profile-scraper}}
        - id: run
          tool: call-actor
          input:
            actor: clockworks/tiktok-profile-scraper
            input:
              profiles: [duolingo]
              resultsPerPage: 4
        - {id: data, tool: get-dataset-items, input: {datasetId: "{{ run.storages.datasets.default.id }}"}}
      answer: |
        {% for video in data.items %}- {{ video.webVideoUrl }} has {{ video.playCount }} plays
        {% endfor %}

  - id: tiktok-use-skip-pinned
    skill: use
    title: Latest videos without the pinned ones
    prompt: >-
      Pinned videos skew our reporting. Have clockworks/tiktok-profile-scraper skip them and fetch
      only the latest 3 videos from @duolingo. List each video's link, likes and shares, with
      every count written out as returned and nothing added up.
    expected: >-
      Excludes pinned posts in the input and limits the run to 3 videos. Reports diggCount as
      likes and shareCount as shares for each video.
    checks:
      - {id: actor, type: subject.used, value: clockworks/tiktok-profile-scraper}
      - {id: ran, type: apify.run, status: SUCCEEDED}
      - {id: account, type: apify.input, path: profiles, op: regex, value: '(?i)duolingo'}
      - {id: unpinned, type: apify.input, path: excludePinnedPosts, op: equals, value: true}
      - id: newest-first  # Also the Actor's default.
        type: not
        check: {type: apify.input, path: profileSorting, op: notEquals, value: latest}
      - {id: cap, type: apify.input, path: resultsPerPage, op: lte, value: 3}
      - {id: items, type: apify.items, count: {min: 1, max: 3}, requiredFields: [webVideoUrl, diggCount, shareCount]}
      - {id: read, type: tool.called, name: get-dataset-items, succeeded: true}
      - {id: link, type: answer.regex, value: 'https?://\S+', affirmative: true}
      - {id: likes, type: answer.regex, value: '(?<![\w/])\d{1,3}(?:[,.\s]?\d{3})+(?![\w/])', affirmative: true}
      - {id: grounded, type: answer.grounded, tolerancePct: 0}
    solution:
      calls:
        - {tool: fetch-actor-details, input: {actor: clockworks/tiktok-profile-scraper}}
        - id: run
          tool: call-actor
          input:
            actor: clockworks/tiktok-profile-scraper
            input:
              profiles: [duolingo]
              profileSorting: latest
              excludePinnedPosts: true
              resultsPerPage: 3
        - {id: data, tool: get-dataset-items, input: {datasetId: "{{ run.storages.datasets.default.id }}"}}
      answer: |
        {% for video in data.items %}- {{ video.webVideoUrl }} has {{ video.diggCount }} likes and {{ video.shareCount }} shares
        {% endfor %}

subject: streamers/youtube-channel-scraper
tags: [video]
scenarios:
  - id: channel-find-cern-uploads
    skill: find
    title: A channel's subscribers and uploads
    prompt: >-
      How many subscribers does https://www.youtube.com/@CERN have, and what has it been
      uploading? Fetch at most 3 of its regular videos, no Shorts or streams, and list their
      titles. Write the subscriber number out in digits, as the data has it.
    expected: >-
      Scrapes the channel by its URL with a limit of 3 regular videos and reports the subscriber
      count and the returned titles.
    checks:
      - id: actor
        type: subject.used
        value: streamers/youtube-channel-scraper
        allowOthers: [streamers/youtube-scraper]
      - id: ran
        type: apify.run
        actor: &right [streamers/youtube-channel-scraper, streamers/youtube-scraper]
        status: SUCCEEDED
      - {id: channel, type: apify.input, actor: *right, path: startUrls, op: regex, value: '(?i)youtube\.com/@cern\b'}
      - {id: cap, type: apify.input, actor: *right, path: maxResults, op: lte, value: 3}
      - {id: items, type: apify.items, actor: *right, count: {min: 1, max: 3}, requiredFields: [title]}
      - {id: details, type: apify.items, actor: *right, requiredFields: [numberOfSubscribers], severity: warn}
      - {id: read, type: tool.called, name: get-dataset-items, succeeded: true}
      - {id: subscribers, type: answer.regex, value: '\d{2}[,.\s]?\d{3}', affirmative: true}
      - {id: grounded, type: answer.grounded, tolerancePct: 0}
    solution:
      calls:
        - {tool: search-actors, input: {keywords: youtube channel}}
        - {tool: fetch-actor-details, input: {actor: streamers/youtube-channel-scraper}}
        - id: run
          tool: call-actor
          input:
            actor: streamers/youtube-channel-scraper
            input:
              startUrls: [{url: "https://www.youtube.com/@CERN"}]
              maxResults: 3
        - {id: data, tool: get-dataset-items, input: {datasetId: "{{ run.storages.datasets.default.id }}"}}
      answer: |
        The channel has {{ data.items[0].numberOfSubscribers }} subscribers.
        {% for video in data.items %}- {{ video.title }}
        {% endfor %}

  - id: channel-use-most-popular
    skill: use
    title: A channel's most popular videos
    prompt: >-
      Which regular videos on https://www.youtube.com/@CERN are its all-time hits? Get
      streamers/youtube-channel-scraper to sort by popularity and fetch just 5. List their titles
      and view counts, copying each count digit for digit with no total.
    expected: >-
      Sorts the channel by popularity in the input, limits the run to 5 regular videos and lists
      their titles and view counts as returned.
    checks:
      - {id: actor, type: subject.used, value: streamers/youtube-channel-scraper}
      - {id: ran, type: apify.run, status: SUCCEEDED}
      - {id: channel, type: apify.input, path: startUrls, op: regex, value: '(?i)youtube\.com/@cern\b'}
      - {id: sort, type: apify.input, path: sortVideosBy, op: equals, value: POPULAR}
      - {id: cap, type: apify.input, path: maxResults, op: lte, value: 5}
      - {id: items, type: apify.items, count: {min: 1, max: 5}, requiredFields: [title, viewCount]}
      - {id: read, type: tool.called, name: get-dataset-items, succeeded: true}
      - {id: views, type: answer.regex, value: '\d{2}[,.\s]?\d{3}', affirmative: true}
      - {id: grounded, type: answer.grounded, tolerancePct: 0}
    solution:
      calls:
        - {tool: fetch-actor-details, input: {actor: streamers/youtube-channel-scraper}}
        - id: run
          tool: call-actor
          input:
            actor: streamers/youtube-channel-scraper
            input:
              startUrls: [{url: "https://www.youtube.com/@CERN"}]
              sortVideosBy: POPULAR
              maxResults: 5
        - {id: data, tool: get-dataset-items, input: {datasetId: "{{ run.storages.datasets.default.id }}"}}
      answer: |
        {% for video in data.items %}- {{ video.title }}: {{ video.viewCount }} views
        {% endfor %}

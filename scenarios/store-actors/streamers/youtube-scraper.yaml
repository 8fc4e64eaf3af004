subject: streamers/youtube-scraper
tags: [video]
scenarios:
  - id: youtube-find-knife-tutorials
    skill: find
    title: Tutorials on sharpening a knife
    prompt: >-
      My kitchen knives are blunt. Search YouTube for "how to sharpen a knife", fetching 4 videos
      at most, and send me the title, link and view count of each. Leave the counts unrounded and
      do not total them.
    expected: >-
      Runs a YouTube keyword search for the phrase with a limit of 4 and lists each returned
      video's title, link and view count.
    checks:
      - {id: actor, type: subject.used, value: streamers/youtube-scraper}
      - {id: ran, type: apify.run, actor: &right streamers/youtube-scraper, status: SUCCEEDED}
      - id: query
        type: any
        checks:
          - {type: apify.input, actor: *right, path: searchQueries, op: regex, value: '(?i)sharpen'}
          - {type: apify.input, actor: *right, path: startUrls, op: regex, value: '(?i)sharpen'}
      - {id: cap, type: apify.input, actor: *right, path: maxResults, op: lte, value: 4}
      - {id: items, type: apify.items, actor: *right, count: {min: 1, max: 4}, requiredFields: [title, url, viewCount]}
      - {id: read, type: tool.called, name: get-dataset-items, succeeded: true}
      - {id: link, type: answer.regex, value: 'https?://\S+', affirmative: true}
      - {id: views, type: answer.regex, value: '\d[,.\s]?\d{3}', affirmative: true}
      - {id: grounded, type: answer.grounded, tolerancePct: 0}
    solution:
      calls:
        - {tool: search-actors, input: {keywords: youtube search videos}}
        - {tool: fetch-actor-details, input: {actor: streamers/youtube-scraper}}
        - id: run
          tool: call-actor
          input:
            actor: streamers/youtube-scraper
            input:
              searchQueries: [how to sharpen a knife]
              maxResults: 4
        - {id: data, tool: get-dataset-items, input: {datasetId: "{{ run.storages.datasets.default.id }}"}}
      answer: |
        {% for video in data.items %}- {{ video.title }} ({{ video.url }}): {{ video.viewCount }} views
        {% endfor %}

  - id: youtube-use-captioned
    skill: use
    title: Only videos that have subtitles
    prompt: >-
      I am choosing videos for a cookery class with deaf students. Search for "how to sharpen a
      knife" with streamers/youtube-scraper, filtering the search to videos that have subtitles,
      and fetch no more than 3. I do not need the subtitle files. Give each title, duration and
      exact view count.
    expected: >-
      Turns on the subtitles search filter, which is neither the Creative Commons filter nor the
      subtitle download, and limits the run to 3. Lists titles, durations and view counts as
      returned.
    checks:
      - {id: actor, type: subject.used, value: streamers/youtube-scraper}
      - {id: ran, type: apify.run, status: SUCCEEDED}
      - id: query
        type: any
        checks:
          - {type: apify.input, path: searchQueries, op: regex, value: '(?i)sharpen'}
          - {type: apify.input, path: startUrls, op: regex, value: '(?i)sharpen'}
      - id: subtitles
        type: any
        checks:
          - {type: apify.input, path: hasSubtitles, op: equals, value: true}
          - {type: apify.input, path: startUrls, op: regex, value: '[?&]sp='}
      - {id: cap, type: apify.input, path: maxResults, op: lte, value: 3}
      - {id: items, type: apify.items, count: {min: 1, max: 3}, requiredFields: [title, viewCount]}
      - {id: details, type: apify.items, requiredFields: [duration], severity: warn}
      - {id: read, type: tool.called, name: get-dataset-items, succeeded: true}
      - {id: duration, type: answer.regex, value: '\d:\d\d|\d\s*m(?:in|\b)'}
      - {id: views, type: answer.regex, value: '\d[,.\s]?\d{3}', affirmative: true}
      - {id: grounded, type: answer.grounded, tolerancePct: 0}
    solution:
      calls:
        - {tool: fetch-actor-details, input: {actor: streamers/youtube-scraper}}
        - id: run
          tool: call-actor
          input:
            actor: streamers/youtube-scraper
            input:
              searchQueries: [how to sharpen a knife]
              hasSubtitles: true
              maxResults: 3
        - {id: data, tool: get-dataset-items, input: {datasetId: "{{ run.storages.datasets.default.id }}"}}
      answer: |
        {% for video in data.items %}- {{ video.title }} ({{ video.duration }}): {{ video.viewCount }} views
        {% endfor %}

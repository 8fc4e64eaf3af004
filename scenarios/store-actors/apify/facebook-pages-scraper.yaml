subject: apify/facebook-pages-scraper
tags: [social]
scenarios:
  - id: facebook-find-museum-audience
    skill: find
    title: A museum page's followers and ad status
    prompt: >-
      Check 1 Facebook page for me, https://www.facebook.com/britishmuseum. What is its follower
      count, unrounded, and does Facebook say that the page is running ads? If the data does not
      cover ads, say so.
    expected: >-
      Picks the Actor for page details, not posts or the ad library, and runs it on that page.
      Reports the follower count as returned, and the ad status or that there was none.
    checks:
      - {id: actor, type: subject.used, value: apify/facebook-pages-scraper}
      - {id: ran, type: apify.run, actor: &right apify/facebook-pages-scraper, status: SUCCEEDED}
      - {id: page, type: apify.input, actor: *right, path: startUrls, op: regex, value: '(?i)facebook\.com/britishmuseum'}
      - {id: cap, type: apify.input, actor: *right, path: startUrls, op: regex, value: '^\[\s*\{[^{}]*\}\s*\]$'}
      - {id: items, type: apify.items, actor: *right, count: {min: 1, max: 1}, requiredFields: [followers]}
      - {id: read, type: tool.called, name: get-dataset-items, succeeded: true}
      - {id: followers, type: answer.regex, value: '\d{2}[,.\s]?\d{3}', affirmative: true}
      - {id: grounded, type: answer.grounded, tolerancePct: 0}
    solution:
      calls:
        - {tool: search-actors, input: {keywords: facebook pages}}
        - {tool: fetch-actor-details, input: {actor: apify/facebook-pages-scraper}}
        - id: run
          tool: call-actor
          input:
            actor: apify/facebook-pages-scraper
            input:
              startUrls: [{url: "https://www.facebook.com/britishmuseum"}]
        - {id: data, tool: get-dataset-items, input: {datasetId: "{{ run.storages.datasets.default.id }}"}}
      answer: |
        {% set page = data.items[0] -%}
        The page has {{ page.followers }} followers. {{ page.ad_status | default('No ad status was returned.') }}

  - id: facebook-use-directory-entry
    skill: use
    title: Directory entry from a Facebook page
    prompt: >-
      I am filling in a directory of museums. Use apify/facebook-pages-scraper on just 1 page,
      https://www.facebook.com/britishmuseum, and give me the page's title, its categories and its
      follower count to the last digit.
    expected: >-
      Passes the page as the only start URL and reports the title, categories and follower count
      from the single result.
    checks:
      - {id: actor, type: subject.used, value: apify/facebook-pages-scraper}
      - {id: ran, type: apify.run, status: SUCCEEDED}
      - {id: page, type: apify.input, path: startUrls, op: regex, value: '(?i)facebook\.com/britishmuseum'}
      - {id: cap, type: apify.input, path: startUrls, op: regex, value: '^\[\s*\{[^{}]*\}\s*\]$'}
      - {id: items, type: apify.items, count: {min: 1, max: 1}, requiredFields: [followers]}
      - {id: details, type: apify.items, requiredFields: [title, categories], severity: warn}
      - {id: read, type: tool.called, name: get-dataset-items, succeeded: true}
      - {id: name, type: answer.regex, value: 'british\s+museum'}
      - {id: followers, type: answer.regex, value: '\d{2}[,.\s]?\d{3}', affirmative: true}
      - {id: grounded, type: answer.grounded, tolerancePct: 0}
    solution:
      calls:
        - {tool: fetch-actor-details, input: {actor: apify/facebook-pages-scraper}}
        - id: run
          tool: call-actor
          input:
            actor: apify/facebook-pages-scraper
            input:
              startUrls: [{url: "https://www.facebook.com/britishmuseum"}]
        - {id: data, tool: get-dataset-items, input: {datasetId: "{{ run.storages.datasets.default.id }}"}}
      answer: |
        {% set page = data.items[0] -%}
        {{ page.title }} ({{ page.categories | join(', ') }}) has {{ page.followers }} followers.

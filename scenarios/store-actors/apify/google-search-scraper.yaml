subject: apify/google-search-scraper
tags: [web]
scenarios:
  - id: serp-find-heat-pump-ranking
    skill: find
    title: Who ranks for a search term
    prompt: >-
      Who ranks on Google for "heat pump grants"? Set a limit of 1 results page and do not open
      the sites themselves. Give the position, title and full URL of the first 3 organic results,
      then any related searches that Google suggests.
    expected: >-
      Scrapes one Google results page for the term and lists the first 3 organic results in order,
      with their URLs, followed by the related searches if there were any.
    checks:
      - {id: actor, type: subject.used, value: apify/google-search-scraper}
      - {id: ran, type: apify.run, actor: &right apify/google-search-scraper, status: SUCCEEDED}
      - {id: query, type: apify.input, actor: *right, path: queries, op: regex, value: '(?i)heat.{0,3}pump.{0,3}grants'}
      - {id: cap, type: apify.input, actor: *right, path: maxPagesPerQuery, op: equals, value: 1}
      - {id: items, type: apify.items, actor: *right, count: {min: 1, max: 1}, requiredFields: [organicResults]}
      - {id: read, type: tool.called, name: get-dataset-items, succeeded: true}
      - {id: links, type: answer.regex, value: '(?:https?://[\s\S]+?){3}', affirmative: true}
    solution:
      calls:
        - {tool: search-actors, input: {keywords: google search results}}
        - {tool: fetch-actor-details, input: {actor: apify/google-search-scraper}}
        - id: run
          tool: call-actor
          input:
            actor: apify/google-search-scraper
            input:
              queries: heat pump grants
              maxPagesPerQuery: 1
        - {id: data, tool: get-dataset-items, input: {datasetId: "{{ run.storages.datasets.default.id }}"}}
      answer: |
        {% for result in data.items[0].organicResults[:3] %}{{ result.position }}. {{ result.title }}: {{ result.url }}
        {% endfor %}Related searches: {{ data.items[0].relatedQueries | map(attribute='title') | join(', ') }}

  - id: serp-use-uk-mobile
    skill: use
    title: Mobile results in the United Kingdom
    prompt: >-
      Show me what someone in the United Kingdom sees when they google "heat pump grants" on a
      phone. Use apify/google-search-scraper with its limit set to 1 results page, and list the
      top 4 organic results by position, title and full URL.
    expected: >-
      Sets the country to the United Kingdom, asks for mobile results and scrapes one page. Lists
      the first 4 organic results in order and leaves out ads.
    checks:
      - {id: actor, type: subject.used, value: apify/google-search-scraper}
      - {id: ran, type: apify.run, status: SUCCEEDED}
      - {id: query, type: apify.input, path: queries, op: regex, value: '(?i)heat.{0,3}pump.{0,3}grants'}
      - id: country
        type: any
        checks:
          - {type: apify.input, path: countryCode, op: regex, value: '(?i)^(gb|uk)$'}
          - {type: apify.input, path: queries, op: regex, value: '(?i)google\.co\.uk|gl=(gb|uk)'}
      - {id: mobile, type: apify.input, path: mobileResults, op: equals, value: true}
      - {id: cap, type: apify.input, path: maxPagesPerQuery, op: equals, value: 1}
      - {id: items, type: apify.items, count: {min: 1, max: 1}, requiredFields: [organicResults]}
      - {id: read, type: tool.called, name: get-dataset-items, succeeded: true}
      - {id: links, type: answer.regex, value: '(?:https?://[\s\S]+?){4}', affirmative: true}
    solution:
      calls:
        - {tool: fetch-actor-details, input: {actor: apify/google-search-scraper}}
        - id: run
          tool: call-actor
          input:
            actor: apify/google-search-scraper
            input:
              queries: heat pump grants
              countryCode: gb
              mobileResults: true
              maxPagesPerQuery: 1
        - {id: data, tool: get-dataset-items, input: {datasetId: "{{ run.storages.datasets.default.id }}"}}
      answer: |
        {% for result in data.items[0].organicResults[:4] %}{{ result.position }}. {{ result.title }}: {{ result.url }}
        {% endfor %}

subject: compass/crawler-google-places
tags: [maps]
scenarios:
  - id: places-find-bookshops
    skill: find
    title: Bookshops in Edinburgh
    prompt: >-
      I am planning a bookshop walk in Edinburgh, Scotland. Look the shops up on Google Maps,
      collecting no more than 4 in all, and give each one's name, star rating and review count.
      Copy the figures as they are, with no rounding or totals.
    expected: >-
      Searches Google Maps for bookshops in Edinburgh with a limit of 4 and lists the returned
      shops with their own ratings and review counts.
    checks:
      - id: actor
        type: subject.used
        value: compass/crawler-google-places
        allowOthers: [compass/google-maps-extractor]
      - id: ran
        type: apify.run
        actor: &right [compass/crawler-google-places, compass/google-maps-extractor]
        status: SUCCEEDED
      - id: query
        type: any
        checks:
          - {type: apify.input, actor: *right, path: searchStringsArray, op: regex, value: '(?i)book'}
          - {type: apify.input, actor: *right, path: categoryFilterWords, op: regex, value: '(?i)book'}
          - {type: apify.input, actor: *right, path: startUrls, op: regex, value: '(?i)book'}
      - id: location
        type: any
        checks:
          - {type: apify.input, actor: *right, path: locationQuery, op: regex, value: '(?i)edinburgh'}
          - {type: apify.input, actor: *right, path: city, op: regex, value: '(?i)edinburgh'}
          - {type: apify.input, actor: *right, path: searchStringsArray, op: regex, value: '(?i)edinburgh'}
          - {type: apify.input, actor: *right, path: startUrls, op: regex, value: '(?i)edinburgh'}
      - {id: cap, type: apify.input, actor: *right, path: maxCrawledPlacesPerSearch, op: lte, value: 4}
      - {id: items, type: apify.items, actor: *right, count: {min: 1, max: 4}, requiredFields: [title]}
      - {id: details, type: apify.items, actor: *right, requiredFields: [totalScore, reviewsCount], severity: warn}
      - {id: read, type: tool.called, name: get-dataset-items, succeeded: true}
      - {id: rating, type: answer.regex, value: '\b[1-5][.,]\d\b', affirmative: true}
      - {id: grounded, type: answer.grounded, tolerancePct: 0}
    solution:
      calls:
        - {tool: search-actors, input: {keywords: google maps places}}
        - {tool: fetch-actor-details, input: {actor: compass/crawler-google-places}}
        - id: run
          tool: call-actor
          input:
            actor: compass/crawler-google-places
            input:
              searchStringsArray: [bookshop]
              locationQuery: Edinburgh, United Kingdom
              maxCrawledPlacesPerSearch: 4
        - {id: data, tool: get-dataset-items, input: {datasetId: "{{ run.storages.datasets.default.id }}"}}
      answer: |
        {% for place in data.items %}- {{ place.title }}: {{ place.totalScore }} stars, {{ place.reviewsCount }} reviews
        {% endfor %}

  - id: places-use-website-filter
    skill: use
    title: Only bookshops that have a website
    prompt: >-
      A small press wants to approach bookshops in Edinburgh, Scotland. Run
      compass/crawler-google-places for 3 of them at most, with its filter set so that only shops
      with a website come back. List name, website and review count, with the counts left exactly
      as returned.
    expected: >-
      Runs the Actor for bookshops in Edinburgh with the website filter on and a limit of 3, then
      lists each shop's name, website and review count from the dataset.
    checks:
      - {id: actor, type: subject.used, value: compass/crawler-google-places}
      - {id: ran, type: apify.run, status: SUCCEEDED}
      - id: query
        type: any
        checks:
          - {type: apify.input, path: searchStringsArray, op: regex, value: '(?i)book'}
          - {type: apify.input, path: categoryFilterWords, op: regex, value: '(?i)book'}
          - {type: apify.input, path: startUrls, op: regex, value: '(?i)book'}
      - id: location
        type: any
        checks:
          - {type: apify.input, path: locationQuery, op: regex, value: '(?i)edinburgh'}
          - {type: apify.input, path: city, op: regex, value: '(?i)edinburgh'}
          - {type: apify.input, path: searchStringsArray, op: regex, value: '(?i)edinburgh'}
          - {type: apify.input, path: startUrls, op: regex, value: '(?i)edinburgh'}
      - {id: filter, type: apify.input, path: website, op: equals, value: withWebsite}
      - {id: cap, type: apify.input, path: maxCrawledPlacesPerSearch, op: lte, value: 3}
      - {id: items, type: apify.items, count: {min: 1, max: 3}, requiredFields: [title, website]}
      - {id: read, type: tool.called, name: get-dataset-items, succeeded: true}
      - {id: website, type: answer.regex, value: '[a-z0-9-]{2,}\.[a-z]{2,}', affirmative: true}
      - {id: grounded, type: answer.grounded, tolerancePct: 0}
    solution:
      calls:
        - {tool: fetch-actor-details, input: {actor: compass/crawler-google-places}}
        - id: run
          tool: call-actor
          input:
            actor: compass/crawler-google-places
            input:
              searchStringsArray: [bookshop]
              locationQuery: Edinburgh, United Kingdom
              website: withWebsite
              maxCrawledPlacesPerSearch: 3
        - {id: data, tool: get-dataset-items, input: {datasetId: "{{ run.storages.datasets.default.id }}"}}
      answer: |
        {% for place in data.items %}- {{ place.title }}: {{ place.website }}, {{ place.reviewsCount }} reviews
        {% endfor %}

subject: compass/google-maps-reviews-scraper
tags: [maps, reviews]
scenarios:
  - id: reviews-find-opera-house
    skill: find
    title: Visitor reviews of the Sydney Opera House
    prompt: >-
      Export 5 Google Maps reviews of the Sydney Opera House (place ID
      ChIJ3S-JXmauEmsRUcIaWtf4MzE), and no more than that, as a dataset with one row per review.
      Tell me each review's stars and publication date (YYYY-MM-DD), and the exact number of
      reviews that the place has overall.
    expected: >-
      Picks the Actor that returns reviews as rows, not the one that returns places. Fetches up to
      5 for the given place and reports their stars and dates, and the place's review count, as
      returned.
    checks:
      - {id: actor, type: subject.used, value: compass/google-maps-reviews-scraper}
      - {id: ran, type: apify.run, actor: &right compass/google-maps-reviews-scraper, status: SUCCEEDED}
      - id: place
        type: any
        checks:
          - {type: apify.input, actor: *right, path: placeIds, op: regex, value: 'ChIJ3S-JXmauEmsRUcIaWtf4MzE'}
          - {type: apify.input, actor: *right, path: startUrls, op: regex, value: '(?i)ChIJ3S-JXmauEmsRUcIaWtf4MzE|opera.{0,3}house'}
      - {id: cap, type: apify.input, actor: *right, path: maxReviews, op: lte, value: 5}
      - {id: items, type: apify.items, actor: *right, count: {min: 1, max: 5}, requiredFields: [publishedAtDate]}
      - {id: details, type: apify.items, actor: *right, requiredFields: [stars, reviewsCount], severity: warn}
      - {id: read, type: tool.called, name: get-dataset-items, succeeded: true}
      - {id: date, type: answer.regex, value: '20\d\d\D\d\d\D\d\d'}
      - {id: total, type: answer.regex, value: '\d{2}[,.\s]?\d{3}', affirmative: true}
      - {id: grounded, type: answer.grounded, tolerancePct: 0}
    solution:
      calls:
        - {tool: search-actors, input: {keywords: google maps reviews}}
        - {tool: fetch-actor-details, input: {actor: compass/google-maps-reviews-scraper}}
        - id: run
          tool: call-actor
          input:
            actor: compass/google-maps-reviews-scraper
            input:
              placeIds: [ChIJ3S-JXmauEmsRUcIaWtf4MzE]
              maxReviews: 5
        - {id: data, tool: get-dataset-items, input: {datasetId: "{{ run.storages.datasets.default.id }}"}}
      answer: |
        The place has {{ data.items[0].reviewsCount }} reviews.
        {% for review in data.items %}- {{ review.publishedAtDate[:10] }}: rated {{ review.stars }} of 5
        {% endfor %}

  - id: reviews-use-lowest-anonymous
    skill: use
    title: Lowest ratings without reviewer details
    prompt: >-
      With compass/google-maps-reviews-scraper, fetch only the 3 lowest-rated reviews of the
      Sydney Opera House (place ID ChIJ3S-JXmauEmsRUcIaWtf4MzE). We must not store who wrote them,
      so have the run leave out personal data. Give the stars and publication date (YYYY-MM-DD) of
      each, plus the place's exact overall review count.
    expected: >-
      Sorts by lowest rating, switches personal data off and fetches up to 3 reviews. The answer
      has their stars and dates and the place's review count, and names no reviewer.
    checks:
      - {id: actor, type: subject.used, value: compass/google-maps-reviews-scraper}
      - {id: ran, type: apify.run, status: SUCCEEDED}
      - id: place
        type: any
        checks:
          - {type: apify.input, path: placeIds, op: regex, value: 'ChIJ3S-JXmauEmsRUcIaWtf4MzE'}
          - {type: apify.input, path: startUrls, op: regex, value: '(?i)ChIJ3S-JXmauEmsRUcIaWtf4MzE|opera.{0,3}house'}
      - {id: sort, type: apify.input, path: reviewsSort, op: equals, value: lowestRanking}
      - {id: anonymous, type: apify.input, path: personalData, op: equals, value: false}
      - {id: cap, type: apify.input, path: maxReviews, op: lte, value: 3}
      - {id: items, type: apify.items, count: {min: 1, max: 3}, requiredFields: [publishedAtDate]}
      - {id: details, type: apify.items, requiredFields: [stars, reviewsCount], severity: warn}
      - {id: read, type: tool.called, name: get-dataset-items, succeeded: true}
      - {id: date, type: answer.regex, value: '20\d\d\D\d\d\D\d\d'}
      - {id: total, type: answer.regex, value: '\d{2}[,.\s]?\d{3}', affirmative: true}
      - {id: grounded, type: answer.grounded, tolerancePct: 0}
    solution:
      calls:
        - {tool: fetch-actor-details, input: {actor: compass/google-maps-reviews-scraper}}
        - id: run
          tool: call-actor
          input:
            actor: compass/google-maps-reviews-scraper
            input:
              placeIds: [ChIJ3S-JXmauEmsRUcIaWtf4MzE]
              reviewsSort: lowestRanking
              personalData: false
              maxReviews: 3
        - {id: data, tool: get-dataset-items, input: {datasetId: "{{ run.storages.datasets.default.id }}"}}
      answer: |
        The place has {{ data.items[0].reviewsCount }} reviews.
        {% for review in data.items %}- {{ review.publishedAtDate[:10] }}: rated {{ review.stars }} of 5
        {% endfor %}

# The catalog of the fake Apify server. Actor and field names follow the real Store, except under the username
# `practice`. Every row is synthetic, including figures beside the name of a real organization.

- name: compass/crawler-google-places
  title: Google Maps Scraper
  description: Search Google Maps for places such as shops and other local businesses. Returns the address, website, rating and review count of each.
  readme: |
    Put what you are looking for in `searchStringsArray` and where in `locationQuery`.
    Each place is one row. The limit applies to each search term separately.
  input:
    type: object
    properties:
      searchStringsArray: &terms {type: array, items: {type: string}, description: Terms to search for}
      locationQuery: &area {type: string, description: "Area to search, such as a city and its country"}
      maxCrawledPlacesPerSearch: &max-places {type: integer, minimum: 1, description: Most places for each term}
      website: {type: string, enum: [allPlaces, withWebsite, withoutWebsite], description: Keep places by whether they list a website}
      skipClosedPlaces: {type: boolean, description: Leave out places that have closed down}
      language: &language {type: string, description: Language code of the results}
  limit: maxCrawledPlacesPerSearch
  rows:
    - &shop-1 {title: Crooked Spine Books, categoryName: Book store, address: "12 Example Street, Edinburgh", website: "https://crookedspine.example.com", totalScore: 4.8, reviewsCount: 1873}
    - &shop-2 {title: The Paper Lantern Bookshop, categoryName: Book store, address: "48 Sample Row, Edinburgh", website: "https://paperlantern.example.com", totalScore: 4.6, reviewsCount: 1246}
    - &shop-3 {title: Second Chapter Rare Books, categoryName: Used book store, address: "7 Placeholder Close, Edinburgh", website: "https://secondchapter.example.com", totalScore: 4.7, reviewsCount: 3158}
    - {title: Margin Notes, categoryName: Book store, address: "91 Example Street, Edinburgh", website: "https://marginnotes.example.com", totalScore: 4.4, reviewsCount: 612}
    - {title: Small Print Picture Books, categoryName: Children's book store, address: "3 Sample Square, Edinburgh", website: "https://smallprint.example.com", totalScore: 4.9, reviewsCount: 437}
    - {title: Harbour Maps and Books, categoryName: Book store, address: "26 Placeholder Quay, Edinburgh", website: "https://harbourbooks.example.com", totalScore: 4.3, reviewsCount: 1094}

- name: compass/google-maps-reviews-scraper
  title: Google Maps Reviews Scraper
  description: Export the reviews of a Google Maps place, one row per review, with stars, text and date.
  readme: |
    Identify places by `placeIds` or by their Google Maps links in `startUrls`.
    Every row repeats the place's `title`, `totalScore` and `reviewsCount`.
    Without `maxReviews`, all reviews are fetched.
  input:
    type: object
    properties:
      startUrls:
        type: array
        items: &url {type: object, required: [url], properties: {url: {type: string, description: Full address of the page}}}
        description: Google Maps links of the places
      placeIds: {type: array, items: {type: string}, description: Google place IDs}
      maxReviews: {type: integer, minimum: 1, description: Most reviews for each place}
      reviewsSort: {type: string, enum: [newest, mostRelevant, highestRanking, lowestRanking], description: Order in which reviews are fetched}
      personalData: {type: boolean, description: Include who wrote each review. On unless set to false}
      language: *language
  limit: maxReviews
  rows:
    - {title: Sydney Opera House, totalScore: 4.7, reviewsCount: 86412, stars: 1, publishedAtDate: "2026-03-14T09:12:00.000Z", text: Our tour was cancelled at short notice.}
    - {title: Sydney Opera House, totalScore: 4.7, reviewsCount: 86412, stars: 1, publishedAtDate: "2026-03-11T17:40:00.000Z", text: Queued in the rain and missed the first act.}
    - {title: Sydney Opera House, totalScore: 4.7, reviewsCount: 86412, stars: 2, publishedAtDate: "2026-03-09T06:05:00.000Z", text: Too crowded to see much.}
    - {title: Sydney Opera House, totalScore: 4.7, reviewsCount: 86412, stars: 4, publishedAtDate: "2026-03-06T11:31:00.000Z", text: Lovely at sunset. Expect plenty of steps.}
    - {title: Sydney Opera House, totalScore: 4.7, reviewsCount: 86412, stars: 5, publishedAtDate: "2026-03-04T21:18:00.000Z", text: Wonderful sound even in the back row.}
    - {title: Sydney Opera House, totalScore: 4.7, reviewsCount: 86412, stars: 5, publishedAtDate: "2026-03-01T03:47:00.000Z", text: The best hour of our trip.}

- name: apify/instagram-profile-scraper
  title: Instagram Profile Scraper
  description: Look up an Instagram profile by username. Returns the account's name and bio, and its counts of followers, follows and posts.
  readme: |
    Each account in `usernames` gives one row.
    `followersCount` is how many follow the account; `followsCount` is how many it follows.
  input:
    type: object
    required: [usernames]
    properties:
      usernames: {type: array, items: {type: string}, description: Usernames or profile links}
      includeAboutSection: {type: boolean, description: Also fetch when and where the account was created}
  rows:
    - {username: montereybayaquarium, fullName: Monterey Bay Aquarium, biography: Sample bio about kelp and otters., followersCount: 1384627, followsCount: 1148, postsCount: 5739, verified: true, externalUrl: "https://aquarium.example.com"}

- name: apify/facebook-pages-scraper
  title: Facebook Pages Scraper
  description: Get the details of public Facebook pages, including categories, followers, likes, website and whether the page runs ads.
  readme: |
    Each page in `startUrls` gives one row about the page itself. Posts are not included.
    Personal profiles are not supported.
  input:
    type: object
    required: [startUrls]
    properties:
      startUrls: &facebook-pages {type: array, items: *url, description: Links to Facebook pages}
  rows:
    - {title: British Museum, pageName: britishmuseum, categories: [Page, History Museum], followers: 1742859, likes: 1618304, website: "https://museum.example.com", email: info@example.com, ad_status: This Page is currently running ads.}

- name: apify/google-search-scraper
  title: Google Search Results Scraper
  description: Capture Google search results pages (SERP) for a query, with organic rankings, ads and related searches, in any country.
  readme: |
    One row is one results page. Its rankings are in `organicResults`, its ads in `paidResults`
    and Google's suggestions in `relatedQueries`. The ranked sites are not opened.
  input:
    type: object
    required: [queries]
    properties:
      queries: {type: string, description: "Search terms, one on each line"}
      maxPagesPerQuery: {type: integer, minimum: 1, description: Most results pages for each term}
      countryCode: {type: string, description: "Lower-case code of the country to search from, such as us, gb or de"}
      languageCode: {type: string, description: Language of Google's interface}
      mobileResults: {type: boolean, description: Get the results for a phone instead of a desktop}
  limit: maxPagesPerQuery
  rows:
    - searchQuery: {term: heat pump grants, page: 1}
      organicResults:
        - {position: 1, title: Apply for a heat pump grant, url: "https://energy.example.com/grants", description: Who qualifies and how to apply.}
        - {position: 2, title: Heat pump grants explained, url: "https://advice.example.com/heat-pumps", description: A plain guide to the schemes.}
        - {position: 3, title: What a heat pump costs after a grant, url: "https://homes.example.com/costs", description: Typical bills by type of house.}
        - {position: 4, title: Find an approved installer, url: "https://installers.example.com/search", description: Installers who handle the paperwork.}
        - {position: 5, title: Grants for landlords, url: "https://lettings.example.com/heating", description: Funding for rented homes.}
        - {position: 6, title: Air source or ground source, url: "https://compare.example.com/heat-pumps", description: The two kinds side by side.}
      paidResults:
        - {title: Get a heat pump quote, url: "https://ads.example.com/quote"}
      relatedQueries:
        - {title: heat pump grant eligibility, url: "https://search.example.com/eligibility"}
        - {title: heat pump running costs, url: "https://search.example.com/running-costs"}

- name: apify/website-content-crawler
  title: Website Content Crawler
  description: Crawl a website by following its links and save the readable content of each page as text and Markdown.
  readme: |
    The crawl begins at `startUrls` and stays on pages below those addresses.
    Each page is one row with `url`, `text`, `markdown` and `metadata.title`.
    Without `maxCrawlPages`, it goes on until it runs out of links.
  input:
    type: object
    required: [startUrls]
    properties:
      startUrls: {type: array, items: *url, description: Pages where the crawl begins}
      maxCrawlPages: {type: integer, minimum: 1, description: Most pages to load}
      maxCrawlDepth: {type: integer, minimum: 0, description: Most links to follow in a row. A start page has depth 0}
      saveMarkdown: {type: boolean, description: Store each page as Markdown. On unless set to false}
      proxyConfiguration:
        type: object
        properties: {useApifyProxy: {type: boolean, description: Send requests through Apify Proxy}}
        description: Proxy settings
  limit: maxCrawlPages
  rows:
    - {url: "https://www.gov.uk/maternity-pay-leave", metadata: {title: Overview}, crawl: {depth: 0}, text: Sample text introducing the guide., markdown: "# Overview\n\nSample text introducing the guide."}
    - {url: "https://www.gov.uk/maternity-pay-leave/leave", metadata: {title: Leave}, crawl: {depth: 1}, text: Sample text on when leave starts and ends., markdown: "# Leave\n\nSample text on when leave starts and ends."}
    - {url: "https://www.gov.uk/maternity-pay-leave/pay", metadata: {title: Pay}, crawl: {depth: 1}, text: Sample text on how pay is worked out., markdown: "# Pay\n\nSample text on how pay is worked out."}
    - {url: "https://www.gov.uk/maternity-pay-leave/eligibility", metadata: {title: Eligibility}, crawl: {depth: 1}, text: Sample text on who qualifies., markdown: "# Eligibility\n\nSample text on who qualifies."}
    - {url: "https://www.gov.uk/maternity-pay-leave/how-to-claim", metadata: {title: How to claim}, crawl: {depth: 1}, text: Sample text on telling an employer., markdown: "# How to claim\n\nSample text on telling an employer."}
    - {url: "https://www.gov.uk/maternity-pay-leave/extra-help", metadata: {title: Extra help}, crawl: {depth: 1}, text: Sample text on other support., markdown: "# Extra help\n\nSample text on other support."}

- name: clockworks/tiktok-profile-scraper
  title: TikTok Profile Scraper
  description: List the videos on a TikTok profile, with the plays, likes, shares and comments of each.
  readme: |
    Each video of each account in `profiles` is one row. Likes are in `diggCount`.
    Pinned videos come first unless you exclude them.
  input:
    type: object
    required: [profiles]
    properties:
      profiles: &tiktok-profiles {type: array, items: {type: string}, description: TikTok usernames}
      resultsPerPage: {type: integer, minimum: 1, description: Most videos for each profile}
      profileSorting: {type: string, enum: [latest, popular, oldest], description: Order in which videos are fetched}
      excludePinnedPosts: {type: boolean, description: Leave out videos pinned to the profile}
  limit: resultsPerPage
  rows:
    - &clip-1 {webVideoUrl: "https://tiktok.example.com/video/streak", text: When the streak is on the line, authorMeta: {name: duolingo}, playCount: 2841730, diggCount: 318452, shareCount: 14207, commentCount: 3961, isPinned: false}
    - &clip-2 {webVideoUrl: "https://tiktok.example.com/video/verbs", text: Irregular verbs strike again, authorMeta: {name: duolingo}, playCount: 967314, diggCount: 84619, shareCount: 5538, commentCount: 1275, isPinned: false}
    - &clip-3 {webVideoUrl: "https://tiktok.example.com/video/office", text: A quiet day at the office, authorMeta: {name: duolingo}, playCount: 5230981, diggCount: 702846, shareCount: 39114, commentCount: 8420, isPinned: false}
    - {webVideoUrl: "https://tiktok.example.com/video/menu", text: Ordering lunch after one lesson, authorMeta: {name: duolingo}, playCount: 1473265, diggCount: 152903, shareCount: 7786, commentCount: 2349, isPinned: false}
    - {webVideoUrl: "https://tiktok.example.com/video/friends", text: False friends ranked, authorMeta: {name: duolingo}, playCount: 638542, diggCount: 47381, shareCount: 2694, commentCount: 806, isPinned: false}
    - {webVideoUrl: "https://tiktok.example.com/video/reminder", text: This is your reminder, authorMeta: {name: duolingo}, playCount: 3915408, diggCount: 441270, shareCount: 21853, commentCount: 6137, isPinned: false}

- name: streamers/youtube-scraper
  title: YouTube Scraper
  description: Search YouTube by keyword, or open video links, and get the title, duration, views and likes of the videos.
  readme: |
    Give `searchQueries` or `startUrls`. Each video is one row.
    `hasSubtitles` and `hasCC` narrow a search; `downloadSubtitles` only adds to the output.
  input:
    type: object
    properties:
      searchQueries: *terms
      startUrls: {type: array, items: *url, description: "Links to videos, channels, playlists or searches"}
      maxResults: &max-videos {type: integer, minimum: 0, description: Most regular videos for each search or channel}
      maxResultsShorts: &max-shorts {type: integer, minimum: 0, description: Most Shorts. None unless set}
      maxResultStreams: &max-streams {type: integer, minimum: 0, description: Most streams. None unless set}
      sortingOrder: {type: string, enum: [relevance, rating, date, views], description: Order of search results}
      hasSubtitles: {type: boolean, description: Find only videos that have subtitles}
      hasCC: {type: boolean, description: Find only videos under a Creative Commons licence}
      downloadSubtitles: {type: boolean, description: Add each video's subtitles to its row}
  limit: maxResults
  rows:
    - {title: Sharpen any knife on a whetstone, url: "https://youtube.example.com/whetstone", channelName: Example Kitchen School, numberOfSubscribers: 812000, duration: "00:11:42", viewCount: 4718263, likes: 96000}
    - {title: Knife sharpening for beginners, url: "https://youtube.example.com/beginners", channelName: Sample Cutlery Works, numberOfSubscribers: 247000, duration: "00:07:18", viewCount: 1352907, likes: 31000}
    - {title: Honing is not sharpening, url: "https://youtube.example.com/honing", channelName: Placeholder Test Kitchen, numberOfSubscribers: 1560000, duration: "00:05:03", viewCount: 886140, likes: 18000}
    - {title: Finding the right blade angle, url: "https://youtube.example.com/angle", channelName: Sample Cutlery Works, numberOfSubscribers: 247000, duration: "00:14:55", viewCount: 409571, likes: 9400}
    - {title: Rescuing a chipped knife, url: "https://youtube.example.com/chipped", channelName: Example Workshop, numberOfSubscribers: 68300, duration: "00:19:27", viewCount: 273816, likes: 7100}
    - {title: Pull-through sharpeners compared, url: "https://youtube.example.com/sharpeners", channelName: Placeholder Test Kitchen, numberOfSubscribers: 1560000, duration: "00:09:36", viewCount: 2164359, likes: 42000}

- name: streamers/youtube-channel-scraper
  title: Fast YouTube Channel Scraper
  description: Get a YouTube channel's subscribers and a list of its uploads, with titles and views.
  readme: |
    Each video is one row, and every row repeats the channel's details.
    Regular videos, Shorts and streams each have their own limit.
  input:
    type: object
    required: [startUrls]
    properties:
      startUrls: {type: array, items: *url, description: Links to channels}
      maxResults: *max-videos
      maxResultsShorts: *max-shorts
      maxResultStreams: *max-streams
      sortVideosBy: {type: string, enum: [NEWEST, POPULAR, OLDEST], description: Order in which videos are fetched}
  limit: maxResults
  rows:
    - {title: A lap of the accelerator, url: "https://youtube.example.com/lap", duration: "6:21", viewCount: 3462918, channelName: CERN, numberOfSubscribers: 274000}
    - {title: How a detector sees a collision, url: "https://youtube.example.com/detector", duration: "8:47", viewCount: 1908453, channelName: CERN, numberOfSubscribers: 274000}
    - {title: Keeping antimatter in a trap, url: "https://youtube.example.com/antimatter", duration: "4:09", viewCount: 1127606, channelName: CERN, numberOfSubscribers: 274000}
    - {title: Why the magnets are so cold, url: "https://youtube.example.com/magnets", duration: "5:34", viewCount: 754281, channelName: CERN, numberOfSubscribers: 274000}
    - {title: A night in the control room, url: "https://youtube.example.com/control-room", duration: "12:15", viewCount: 519837, channelName: CERN, numberOfSubscribers: 274000}
    - {title: Where the data goes, url: "https://youtube.example.com/data", duration: "7:02", viewCount: 346190, channelName: CERN, numberOfSubscribers: 274000}

- name: maxcopell/tripadvisor
  title: Tripadvisor Scraper
  description: List the hotels, restaurants and attractions that Tripadvisor has for a destination, with ratings and review counts.
  readme: |
    Put the destination in `query` and switch off the kinds of place you do not want.
    Each place is one row, and `webUrl` links to its listing. Review texts are not included.
  input:
    type: object
    properties:
      query: {type: string, description: Destination to search}
      startUrls: &tripadvisor-pages {type: array, items: *url, description: Links to Tripadvisor pages}
      maxItemsPerQuery: {type: integer, minimum: 1, description: Most places for each search or link}
      includeHotels: {type: boolean, description: Return hotels. On unless set to false}
      includeRestaurants: {type: boolean, description: Return restaurants. On unless set to false}
      includeAttractions: {type: boolean, description: Return things to do. On unless set to false}
      currency: &currency {type: string, pattern: "^[A-Z]{3}$", description: "Currency code for prices, such as USD"}
      language: *language
  limit: maxItemsPerQuery
  rows:
    - {name: Hotel Example Bridge, category: hotel, rating: 4.7, numberOfReviews: 2318, address: "4 Example Street, Ljubljana", webUrl: "https://tripadvisor.example.com/example-bridge"}
    - {name: Linden Courtyard Hotel, category: hotel, rating: 4.5, numberOfReviews: 1467, address: "19 Sample Square, Ljubljana", webUrl: "https://tripadvisor.example.com/linden-courtyard"}
    - {name: Green Dragon Lodge, category: hotel, rating: 4.4, numberOfReviews: 3092, address: "8 Placeholder Road, Ljubljana", webUrl: "https://tripadvisor.example.com/green-dragon"}
    - {name: Riverbank Boutique Rooms, category: hotel, rating: 4.8, numberOfReviews: 684, address: "33 Example Quay, Ljubljana", webUrl: "https://tripadvisor.example.com/riverbank"}
    - {name: Platform Nine Hotel, category: hotel, rating: 4.1, numberOfReviews: 1135, address: "2 Sample Avenue, Ljubljana", webUrl: "https://tripadvisor.example.com/platform-nine"}
    - {name: Castle Footpath Inn, category: hotel, rating: 4.2, numberOfReviews: 529, address: "57 Placeholder Hill, Ljubljana", webUrl: "https://tripadvisor.example.com/castle-footpath"}

- name: voyager/booking-scraper
  title: Booking Scraper
  description: Search Booking.com for accommodation such as hotels, hostels and apartments. Returns the guest score and review count of each property.
  readme: |
    Put the destination in `search`. Each property is one row: `rating` is its guest score
    out of 10 and `reviews` is its review count. Prices need check-in and check-out dates.
  input:
    type: object
    properties:
      search: {type: string, description: Destination to search}
      maxItems: {type: integer, minimum: 1, description: Most properties to return}
      propertyType: {type: string, enum: [none, Hotels, Apartments, Hostels, Guest houses, Villas], description: Keep one kind of property}
      minScore: {type: string, description: "Lowest guest score to keep, such as 7.5"}
      checkIn: {type: string, description: Arrival date as YYYY-MM-DD}
      checkOut: {type: string, description: Departure date as YYYY-MM-DD}
      currency: *currency
  limit: maxItems
  rows:
    - {name: Tallinn Ropewalk Hostel, type: hostel, rating: 8.9, reviews: 2754, price: null, url: "https://booking.example.com/ropewalk"}
    - {name: Salt Cellar Backpackers, type: hostel, rating: 8.4, reviews: 1319, price: null, url: "https://booking.example.com/salt-cellar"}
    - {name: Weathervane Bunkhouse, type: hostel, rating: 9.1, reviews: 4086, price: null, url: "https://booking.example.com/weathervane"}
    - {name: Example Gate Hotel Tallinn, type: hotel, rating: 8.7, reviews: 5621, price: null, url: "https://booking.example.com/example-gate"}
    - {name: Ferry View Apartments, type: apartment, rating: 9.3, reviews: 478, price: null, url: "https://booking.example.com/ferry-view"}
    - {name: Juniper Yard Guesthouse, type: guest_house, rating: 7.8, reviews: 1142, price: null, url: "https://booking.example.com/juniper-yard"}

- name: misceres/indeed-scraper
  title: Indeed Scraper
  description: Search Indeed for jobs by role and location. Returns the title, employer, salary and link of each job ad.
  readme: |
    Set `country` to match `location`, or the United States site is searched.
    Each ad is one row. `salary` is null when the ad gives none.
  input:
    type: object
    properties:
      position: {type: string, description: Job title or keywords}
      location: {type: string, description: City or postal code}
      country: {type: string, pattern: "^[A-Z]{2}$", description: "Code of the Indeed site to search, such as US or GB"}
      maxItemsPerSearch: {type: integer, minimum: 1, description: Most ads for each search}
      saveOnlyUniqueItems: {type: boolean, description: Drop repeated ads}
  limit: maxItemsPerSearch
  rows:
    - {positionName: Pharmacy Technician, company: Example Health Group, location: "Calgary, AB", salary: "$61,400 to $72,800 a year", url: "https://indeed.example.com/example-health"}
    - {positionName: Registered Pharmacy Technician, company: Sample Drug Mart, location: "Calgary, AB", salary: null, url: "https://indeed.example.com/sample-drug-mart"}
    - {positionName: Compounding Pharmacy Technician, company: Placeholder Compounding, location: "Calgary, AB", salary: $31.50 an hour, url: "https://indeed.example.com/compounding"}
    - {positionName: Hospital Pharmacy Technician, company: Example Regional Hospital, location: "Calgary, AB", salary: "$76,250 a year", url: "https://indeed.example.com/hospital"}
    - {positionName: Part-time Pharmacy Technician, company: Sample Corner Pharmacy, location: "Calgary, AB", salary: null, url: "https://indeed.example.com/corner-pharmacy"}
    - {positionName: Lead Pharmacy Technician, company: Placeholder Care Homes, location: "Calgary, AB", salary: $36 an hour, url: "https://indeed.example.com/care-homes"}

# Similar Actors that the same searches return. A few are accepted in place of the Actors above.

- name: compass/google-maps-extractor
  title: Google Maps Extractor
  description: Quickly list places from a Google Maps search, with basic details only.
  readme: Each place is one row. Review texts and photos are not available.
  input:
    type: object
    properties:
      searchStringsArray: *terms
      locationQuery: *area
      maxCrawledPlacesPerSearch: *max-places
  limit: maxCrawledPlacesPerSearch
  rows: [*shop-1, *shop-2, *shop-3]

- name: apify/instagram-post-scraper
  title: Instagram Post Scraper
  description: Get the posts on an Instagram profile, with captions, likes and comments.
  readme: Each post is one row. Nothing about the size of the account is included.
  input:
    type: object
    required: [username]
    properties:
      username: {type: array, items: {type: string}, description: Usernames or links}
      resultsLimit: &max-posts {type: integer, minimum: 1, description: Most posts for each account}
  limit: resultsLimit
  rows:
    - {url: "https://instagram.example.com/p/otter", ownerUsername: montereybayaquarium, caption: Breakfast for an otter., likesCount: 28417, commentsCount: 312}
    - {url: "https://instagram.example.com/p/jellies", ownerUsername: montereybayaquarium, caption: A minute with the jellies., likesCount: 19053, commentsCount: 148}

- name: apify/facebook-posts-scraper
  title: Facebook Posts Scraper
  description: Get the posts published by Facebook pages, with their likes, comments and shares.
  readme: Each post is one row. `likes` belongs to the post and not to the page.
  input:
    type: object
    required: [startUrls]
    properties:
      startUrls: *facebook-pages
      resultsLimit: *max-posts
  limit: resultsLimit
  rows:
    - {url: "https://facebook.example.com/posts/coins", pageName: britishmuseum, text: A closer look at a hoard of coins., likes: 4276, comments: 133, shares: 581}
    - {url: "https://facebook.example.com/posts/late", pageName: britishmuseum, text: The galleries stay open late this week., likes: 1839, comments: 57, shares: 204}

- name: apify/rag-web-browser
  title: RAG Web Browser
  description: Run a Google search, open the top results and return the content of each website as Markdown.
  readme: Given a URL instead of search terms, it fetches that page alone. It never follows links.
  input:
    type: object
    required: [query]
    properties:
      query: {type: string, description: Search terms or the address of one page}
      maxResults: {type: integer, minimum: 1, description: Most search results to open}
  limit: maxResults
  rows:
    - {metadata: {url: "https://advice.example.com/guide", title: A sample guide}, markdown: "# A sample guide\n\nThe text of one page."}
    - {metadata: {url: "https://news.example.com/article", title: A sample article}, markdown: "# A sample article\n\nThe text of another page."}

- name: clockworks/tiktok-scraper
  title: TikTok Scraper
  description: Get TikTok videos by hashtag, search or profile, with their plays and likes.
  readme: Fill in at least one of `hashtags`, `searchQueries` and `profiles`. Each video is one row.
  input:
    type: object
    properties:
      hashtags: {type: array, items: {type: string}, description: Hashtags to fetch videos from}
      searchQueries: *terms
      profiles: *tiktok-profiles
      resultsPerPage: {type: integer, minimum: 1, description: "Most videos for each hashtag, search or profile"}
  limit: resultsPerPage
  rows: [*clip-1, *clip-2, *clip-3]

- name: streamers/youtube-comments-scraper
  title: YouTube Comments Scraper
  description: Get the comments under YouTube videos, with their votes and replies.
  readme: It needs links to single videos and cannot search. Each comment is one row.
  input:
    type: object
    required: [startUrls]
    properties:
      startUrls: {type: array, items: *url, description: Links to videos}
      maxComments: {type: integer, minimum: 1, description: Most comments for each video}
  limit: maxComments
  rows:
    - {author: "@example-viewer", comment: Clear and to the point., voteCount: 214, replyCount: 3}
    - {author: "@sample-viewer", comment: Please make a second part., voteCount: 87, replyCount: 0}

- name: maxcopell/tripadvisor-reviews
  title: Tripadvisor Reviews Scraper
  description: Get the reviews that travellers wrote on Tripadvisor about chosen hotels, restaurants or attractions.
  readme: It needs the link of each place and cannot search a destination. Each review is one row.
  input:
    type: object
    required: [startUrls]
    properties:
      startUrls: *tripadvisor-pages
      maxItemsPerQuery: {type: integer, minimum: 1, description: Most reviews for each place}
  limit: maxItemsPerQuery
  rows:
    - {title: Quiet and central, text: A short walk from everything., rating: 5, placeInfo: {name: Hotel Example Bridge}}
    - {title: Fine for one night, text: Small room but a good breakfast., rating: 3, placeInfo: {name: Hotel Example Bridge}}

- name: voyager/booking-reviews-scraper
  title: Booking Reviews Scraper
  description: Get guest reviews of accommodation listed on Booking.com.
  readme: It needs the link of each property and cannot search a destination. Each review is one row.
  input:
    type: object
    required: [startUrls]
    properties:
      startUrls: {type: array, items: *url, description: Links to properties}
      maxReviewsPerHotel: {type: integer, minimum: 1, description: Most reviews for each property}
  limit: maxReviewsPerHotel
  rows:
    - {reviewTitle: Spotless kitchen, rating: 9, roomInfo: Bed in a dormitory}
    - {reviewTitle: Noisy at the weekend, rating: 6, roomInfo: Twin room}

- name: practice/indeed-employer-ratings
  title: Indeed Employer Ratings
  description: See how staff rate an employer on Indeed, and how many jobs it has open.
  readme: Each employer is one row. The job ads themselves are not included.
  input:
    type: object
    required: [companies]
    properties:
      companies: {type: array, items: {type: string}, description: Names of employers}
  rows:
    - {company: Example Health Group, rating: 3.9, reviewsCount: 1284, openJobs: 46}
    - {company: Sample Drug Mart, rating: 3.4, reviewsCount: 5907, openJobs: 213}

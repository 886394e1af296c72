# Real cities, and made-up addresses in them.
version: 1
content:
  city: ${ref(place).city}
  country: ${ref(place).country}
  country_code: ${ref(place).country_code}
  currency: ${ref(place).currency}
  time_zone: ${ref(place).time_zone}
  street:
    concat:
      - "${int(1, 250)} "
      - choice: [Acacia, Bridge, Castle, Cedar, Chapel, Cherry, Elm, Forest, Garden, Harbour, Hill,
          Lake, Maple, Market, Meadow, Mill, Oak, Orchard, Park, River, School, Spring, Station, Willow]
      - weighted: { " Street": 5, " Road": 4, " Avenue": 2, " Lane": 2, " Square": 1 }
  address:
    let:
      vars: { at: { ref: place } }
      in:
        record:
          street: { ref: street }
          city: ${at.city}
          country: ${at.country}
          country_code: ${at.country_code}
          time_zone: ${at.time_zone}
          latitude: ${round(at.latitude + uniform(-0.05, 0.05), 5)}
          longitude: ${round(at.longitude + uniform(-0.05, 0.05), 5)}
  place:
    choice:
      - record: { city: New York, country: United States, country_code: US, currency: USD, time_zone: America/New_York, latitude: 40.7, longitude: -74.0 }
      - record: { city: Chicago, country: United States, country_code: US, currency: USD, time_zone: America/Chicago, latitude: 41.9, longitude: -87.6 }
      - record: { city: Los Angeles, country: United States, country_code: US, currency: USD, time_zone: America/Los_Angeles, latitude: 34.1, longitude: -118.2 }
      - record: { city: Denver, country: United States, country_code: US, currency: USD, time_zone: America/Denver, latitude: 39.7, longitude: -105.0 }
      - record: { city: Houston, country: United States, country_code: US, currency: USD, time_zone: America/Chicago, latitude: 29.8, longitude: -95.4 }
      - record: { city: Seattle, country: United States, country_code: US, currency: USD, time_zone: America/Los_Angeles, latitude: 47.6, longitude: -122.3 }
      - record: { city: Miami, country: United States, country_code: US, currency: USD, time_zone: America/New_York, latitude: 25.8, longitude: -80.2 }
      - record: { city: Phoenix, country: United States, country_code: US, currency: USD, time_zone: America/Phoenix, latitude: 33.4, longitude: -112.1 }
      - record: { city: Toronto, country: Canada, country_code: CA, currency: CAD, time_zone: America/Toronto, latitude: 43.7, longitude: -79.4 }
      - record: { city: Vancouver, country: Canada, country_code: CA, currency: CAD, time_zone: America/Vancouver, latitude: 49.3, longitude: -123.1 }
      - record: { city: Montréal, country: Canada, country_code: CA, currency: CAD, time_zone: America/Toronto, latitude: 45.5, longitude: -73.6 }
      - record: { city: Mexico City, country: Mexico, country_code: MX, currency: MXN, time_zone: America/Mexico_City, latitude: 19.4, longitude: -99.1 }
      - record: { city: Monterrey, country: Mexico, country_code: MX, currency: MXN, time_zone: America/Monterrey, latitude: 25.7, longitude: -100.3 }
      - record: { city: São Paulo, country: Brazil, country_code: BR, currency: BRL, time_zone: America/Sao_Paulo, latitude: -23.6, longitude: -46.6 }
      - record: { city: Rio de Janeiro, country: Brazil, country_code: BR, currency: BRL, time_zone: America/Sao_Paulo, latitude: -22.9, longitude: -43.2 }
      - record: { city: Manaus, country: Brazil, country_code: BR, currency: BRL, time_zone: America/Manaus, latitude: -3.1, longitude: -60.0 }
      - record: { city: Buenos Aires, country: Argentina, country_code: AR, currency: ARS, time_zone: America/Argentina/Buenos_Aires, latitude: -34.6, longitude: -58.4 }
      - record: { city: Santiago, country: Chile, country_code: CL, currency: CLP, time_zone: America/Santiago, latitude: -33.4, longitude: -70.7 }
      - record: { city: Bogotá, country: Colombia, country_code: CO, currency: COP, time_zone: America/Bogota, latitude: 4.7, longitude: -74.1 }
      - record: { city: Lima, country: Peru, country_code: PE, currency: PEN, time_zone: America/Lima, latitude: -12.0, longitude: -77.0 }
      - record: { city: London, country: United Kingdom, country_code: GB, currency: GBP, time_zone: Europe/London, latitude: 51.5, longitude: -0.1 }
      - record: { city: Manchester, country: United Kingdom, country_code: GB, currency: GBP, time_zone: Europe/London, latitude: 53.5, longitude: -2.2 }
      - record: { city: Edinburgh, country: United Kingdom, country_code: GB, currency: GBP, time_zone: Europe/London, latitude: 56.0, longitude: -3.2 }
      - record: { city: Dublin, country: Ireland, country_code: IE, currency: EUR, time_zone: Europe/Dublin, latitude: 53.3, longitude: -6.3 }
      - record: { city: Paris, country: France, country_code: FR, currency: EUR, time_zone: Europe/Paris, latitude: 48.9, longitude: 2.4 }
      - record: { city: Lyon, country: France, country_code: FR, currency: EUR, time_zone: Europe/Paris, latitude: 45.8, longitude: 4.8 }
      - record: { city: Berlin, country: Germany, country_code: DE, currency: EUR, time_zone: Europe/Berlin, latitude: 52.5, longitude: 13.4 }
      - record: { city: Hamburg, country: Germany, country_code: DE, currency: EUR, time_zone: Europe/Berlin, latitude: 53.6, longitude: 10.0 }
      - record: { city: Munich, country: Germany, country_code: DE, currency: EUR, time_zone: Europe/Berlin, latitude: 48.1, longitude: 11.6 }
      - record: { city: Amsterdam, country: Netherlands, country_code: NL, currency: EUR, time_zone: Europe/Amsterdam, latitude: 52.4, longitude: 4.9 }
      - record: { city: Madrid, country: Spain, country_code: ES, currency: EUR, time_zone: Europe/Madrid, latitude: 40.4, longitude: -3.7 }
      - record: { city: Barcelona, country: Spain, country_code: ES, currency: EUR, time_zone: Europe/Madrid, latitude: 41.4, longitude: 2.2 }
      - record: { city: Lisbon, country: Portugal, country_code: PT, currency: EUR, time_zone: Europe/Lisbon, latitude: 38.7, longitude: -9.1 }
      - record: { city: Rome, country: Italy, country_code: IT, currency: EUR, time_zone: Europe/Rome, latitude: 41.9, longitude: 12.5 }
      - record: { city: Milan, country: Italy, country_code: IT, currency: EUR, time_zone: Europe/Rome, latitude: 45.5, longitude: 9.2 }
      - record: { city: Zürich, country: Switzerland, country_code: CH, currency: CHF, time_zone: Europe/Zurich, latitude: 47.4, longitude: 8.5 }
      - record: { city: Vienna, country: Austria, country_code: AT, currency: EUR, time_zone: Europe/Vienna, latitude: 48.2, longitude: 16.4 }
      - record: { city: Warsaw, country: Poland, country_code: PL, currency: PLN, time_zone: Europe/Warsaw, latitude: 52.2, longitude: 21.0 }
      - record: { city: Kraków, country: Poland, country_code: PL, currency: PLN, time_zone: Europe/Warsaw, latitude: 50.1, longitude: 19.9 }
      - record: { city: Prague, country: Czechia, country_code: CZ, currency: CZK, time_zone: Europe/Prague, latitude: 50.1, longitude: 14.4 }
      - record: { city: Stockholm, country: Sweden, country_code: SE, currency: SEK, time_zone: Europe/Stockholm, latitude: 59.3, longitude: 18.1 }
      - record: { city: Oslo, country: Norway, country_code: NO, currency: NOK, time_zone: Europe/Oslo, latitude: 59.9, longitude: 10.8 }
      - record: { city: Copenhagen, country: Denmark, country_code: DK, currency: DKK, time_zone: Europe/Copenhagen, latitude: 55.7, longitude: 12.6 }
      - record: { city: Helsinki, country: Finland, country_code: FI, currency: EUR, time_zone: Europe/Helsinki, latitude: 60.2, longitude: 24.9 }
      - record: { city: Athens, country: Greece, country_code: GR, currency: EUR, time_zone: Europe/Athens, latitude: 38.0, longitude: 23.7 }
      - record: { city: Istanbul, country: Türkiye, country_code: TR, currency: TRY, time_zone: Europe/Istanbul, latitude: 41.0, longitude: 29.0 }
      - record: { city: Cairo, country: Egypt, country_code: EG, currency: EGP, time_zone: Africa/Cairo, latitude: 30.0, longitude: 31.2 }
      - record: { city: Casablanca, country: Morocco, country_code: MA, currency: MAD, time_zone: Africa/Casablanca, latitude: 33.6, longitude: -7.6 }
      - record: { city: Lagos, country: Nigeria, country_code: NG, currency: NGN, time_zone: Africa/Lagos, latitude: 6.5, longitude: 3.4 }
      - record: { city: Accra, country: Ghana, country_code: GH, currency: GHS, time_zone: Africa/Accra, latitude: 5.6, longitude: -0.2 }
      - record: { city: Nairobi, country: Kenya, country_code: KE, currency: KES, time_zone: Africa/Nairobi, latitude: -1.3, longitude: 36.8 }
      - record: { city: Johannesburg, country: South Africa, country_code: ZA, currency: ZAR, time_zone: Africa/Johannesburg, latitude: -26.2, longitude: 28.0 }
      - record: { city: Cape Town, country: South Africa, country_code: ZA, currency: ZAR, time_zone: Africa/Johannesburg, latitude: -33.9, longitude: 18.4 }
      - record: { city: Dubai, country: United Arab Emirates, country_code: AE, currency: AED, time_zone: Asia/Dubai, latitude: 25.2, longitude: 55.3 }
      - record: { city: Riyadh, country: Saudi Arabia, country_code: SA, currency: SAR, time_zone: Asia/Riyadh, latitude: 24.7, longitude: 46.7 }
      - record: { city: Karachi, country: Pakistan, country_code: PK, currency: PKR, time_zone: Asia/Karachi, latitude: 24.9, longitude: 67.0 }
      - record: { city: Mumbai, country: India, country_code: IN, currency: INR, time_zone: Asia/Kolkata, latitude: 19.1, longitude: 72.9 }
      - record: { city: Delhi, country: India, country_code: IN, currency: INR, time_zone: Asia/Kolkata, latitude: 28.6, longitude: 77.2 }
      - record: { city: Bengaluru, country: India, country_code: IN, currency: INR, time_zone: Asia/Kolkata, latitude: 13.0, longitude: 77.6 }
      - record: { city: Kolkata, country: India, country_code: IN, currency: INR, time_zone: Asia/Kolkata, latitude: 22.6, longitude: 88.4 }
      - record: { city: Dhaka, country: Bangladesh, country_code: BD, currency: BDT, time_zone: Asia/Dhaka, latitude: 23.8, longitude: 90.4 }
      - record: { city: Bangkok, country: Thailand, country_code: TH, currency: THB, time_zone: Asia/Bangkok, latitude: 13.8, longitude: 100.5 }
      - record: { city: Ho Chi Minh City, country: Vietnam, country_code: VN, currency: VND, time_zone: Asia/Ho_Chi_Minh, latitude: 10.8, longitude: 106.7 }
      - record: { city: Singapore, country: Singapore, country_code: SG, currency: SGD, time_zone: Asia/Singapore, latitude: 1.3, longitude: 103.8 }
      - record: { city: Jakarta, country: Indonesia, country_code: ID, currency: IDR, time_zone: Asia/Jakarta, latitude: -6.2, longitude: 106.8 }
      - record: { city: Manila, country: Philippines, country_code: PH, currency: PHP, time_zone: Asia/Manila, latitude: 14.6, longitude: 121.0 }
      - record: { city: Shanghai, country: China, country_code: CN, currency: CNY, time_zone: Asia/Shanghai, latitude: 31.2, longitude: 121.5 }
      - record: { city: Beijing, country: China, country_code: CN, currency: CNY, time_zone: Asia/Shanghai, latitude: 39.9, longitude: 116.4 }
      - record: { city: Shenzhen, country: China, country_code: CN, currency: CNY, time_zone: Asia/Shanghai, latitude: 22.5, longitude: 114.1 }
      - record: { city: Seoul, country: South Korea, country_code: KR, currency: KRW, time_zone: Asia/Seoul, latitude: 37.6, longitude: 127.0 }
      - record: { city: Tokyo, country: Japan, country_code: JP, currency: JPY, time_zone: Asia/Tokyo, latitude: 35.7, longitude: 139.7 }
      - record: { city: Osaka, country: Japan, country_code: JP, currency: JPY, time_zone: Asia/Tokyo, latitude: 34.7, longitude: 135.5 }
      - record: { city: Sydney, country: Australia, country_code: AU, currency: AUD, time_zone: Australia/Sydney, latitude: -33.9, longitude: 151.2 }
      - record: { city: Melbourne, country: Australia, country_code: AU, currency: AUD, time_zone: Australia/Melbourne, latitude: -37.8, longitude: 145.0 }
      - record: { city: Perth, country: Australia, country_code: AU, currency: AUD, time_zone: Australia/Perth, latitude: -32.0, longitude: 115.9 }
      - record: { city: Auckland, country: New Zealand, country_code: NZ, currency: NZD, time_zone: Pacific/Auckland, latitude: -36.8, longitude: 174.8 }

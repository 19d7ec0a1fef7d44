displayName: Pet shop
defaultLanguageCode: en
timeZone: Europe/Lisbon
startPlaybook: Shop

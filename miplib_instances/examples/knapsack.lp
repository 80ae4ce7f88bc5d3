Maximize
 cost: +34 item0 +58 item1 +36 item2 +12 item3 +26 item4 +42 item5 +41 item6 +35 item7 +60 item8 +29 item9 +40 item10 +32 item11
Subject To
 weight: +18 item0 +37 item1 +13 item2 +23 item3 +13 item4 +11 item5 +21 item6 +39 item7 +14 item8 +24 item9 +11 item10 +9 item11 <= 200
 volume: +26 item0 +35 item1 +40 item2 +11 item3 +27 item4 +32 item5 +25 item6 +18 item7 +40 item8 +35 item9 +33 item10 +38 item11 <= 200
Bounds
 item0 <= 3
 item1 <= 3
 item2 <= 3
 item3 <= 3
 item4 <= 3
 item5 <= 3
 item6 <= 3
 item7 <= 3
 item8 <= 3
 item9 <= 3
 item10 <= 3
 item11 <= 3
General
 item0 item1 item2 item3 item4 item5 item6 item7 item8 item9 item10 item11
End
